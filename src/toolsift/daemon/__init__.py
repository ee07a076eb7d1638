"""One gateway for every window: the far side of the socket that `relay/` connects to."""
