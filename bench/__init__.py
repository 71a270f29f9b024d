"""Benchmarks (`pytest bench`) and accuracy runs (`python -m bench.TOPIC`). See README.md here."""
