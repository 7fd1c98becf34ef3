"""Routes: the table, choosing one, its limits, and the ad that it makes. No I/O."""
