"""The route language, limits, and the plan for a job. No I/O."""
