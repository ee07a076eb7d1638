"""The commands that work on clients' files: `setup`, `import` and `restore`."""
