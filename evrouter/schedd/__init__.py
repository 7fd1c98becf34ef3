"""All calls to a schedd, made in batches by worker processes."""
