"""The `evrouter` command."""
