"""The one error of this package."""


class PoolError(Exception):
    """A program is missing or a command failed. The message says which, and what to do."""
