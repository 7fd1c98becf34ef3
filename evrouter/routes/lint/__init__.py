"""What `evrouter check` finds in routes, with no job at hand."""
