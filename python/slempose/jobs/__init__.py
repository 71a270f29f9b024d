"""Whole tasks, with progress, resuming and outputs. The command and the page are thin layers over these."""
