"""Events in the original job's logs, which `condor_wait` and DAGMan follow."""
