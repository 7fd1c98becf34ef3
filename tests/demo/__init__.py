"""`make demo`: evrouter routes jobs under two hook keywords on a throw-away pool."""
