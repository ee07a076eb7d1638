"""The core: `Gateway` is the process, `Workspace` a resolved config, `Client` a connection and `Request` a call."""
