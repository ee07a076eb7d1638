"""Run a script that calls tools, with no files, network, environment or host objects. `host` is the seam."""
