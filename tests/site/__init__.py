"""A real HTCondor-CE under a live systemd, on which the manual is followed as it is written."""
