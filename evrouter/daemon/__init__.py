"""Start-up and wiring of the service."""
