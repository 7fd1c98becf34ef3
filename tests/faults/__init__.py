"""`make chaos`: random faults on a real pool, checked against the guarantees."""
