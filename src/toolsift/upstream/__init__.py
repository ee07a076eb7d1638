"""Where the user's tools run. `interface.Upstream` is all that the gateway knows of them."""
