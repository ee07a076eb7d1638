"""What a client may see, and the text that a model reads of it. Pure functions of a config and its catalogs."""
