"""The state machine of an original and its copy. No I/O.

Read `states`, `steps`, `decide` and `apply` first. `decide` calls on the other files.
"""
