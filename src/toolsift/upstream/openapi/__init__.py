"""HTTP APIs as upstreams: the I/O around `toolsift.openapi`. `upstream.ApiUpstream` is the way in."""
