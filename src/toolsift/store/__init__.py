"""What toolsift keeps on disk, shared by all its processes."""
