"""Metrics, test protocols and plots."""
