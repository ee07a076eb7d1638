"""Large results: when to cut one, what to show in its place, and how to read the rest."""
