"""The runner's link to a test host, over gRPC on a private socket."""
