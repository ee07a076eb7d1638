"""Other programs' config files: finding them, reading their servers, and editing them so that it can be undone."""
