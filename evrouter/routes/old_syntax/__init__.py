"""Reading routes in the bracketed syntax, and writing them in the new one."""
