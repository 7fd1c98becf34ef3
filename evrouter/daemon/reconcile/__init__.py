"""Taking each job that is due, and deciding its next step."""
