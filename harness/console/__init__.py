"""What the guest's terminal is wired to: the host's own, or a script."""
