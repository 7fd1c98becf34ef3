"""The lifecycle of an original and its routed copy. No I/O."""
