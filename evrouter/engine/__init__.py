"""Takes each job that is due, and performs the steps that the lifecycle names."""
