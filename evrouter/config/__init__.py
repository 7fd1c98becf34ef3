"""HTCondor configuration in, typed and immutable settings out."""
