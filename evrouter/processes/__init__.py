"""Child processes that run as other accounts and never outlive the daemon."""
