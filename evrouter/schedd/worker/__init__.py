"""What runs inside a worker process. Only these modules call the bindings, and they block."""
