"""The config file: its syntax, its keys, and edits that keep what the user wrote."""
