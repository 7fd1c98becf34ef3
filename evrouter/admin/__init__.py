"""Both ends of the control socket, and the answers to the commands."""
