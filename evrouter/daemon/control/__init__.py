"""The daemon's side of the commands: the socket, and the answers."""
