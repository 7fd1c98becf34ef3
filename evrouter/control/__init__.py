"""What the daemon and the commands share: the state folder, and the protocol of its socket."""
