"""`make bench`: evrouter and the stock router on the same workloads."""
