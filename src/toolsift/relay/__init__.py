"""The near side of the daemon's socket. Every window has a process of this, so it imports next to nothing."""
