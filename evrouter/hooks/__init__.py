"""Keyword hooks: the protocol, one attempt, and retries."""
