"""The work queue, the reconciler and the wiring of the running service."""
