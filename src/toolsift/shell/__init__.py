"""`search`, `describe`, `call`, `run` and `result`, as they run beside a gateway: in the daemon, or in the command."""
