"""Metrics, history and logging."""
