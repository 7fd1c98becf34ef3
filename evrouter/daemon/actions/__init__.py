"""What is done for a job: every write, hook, file and mail."""
