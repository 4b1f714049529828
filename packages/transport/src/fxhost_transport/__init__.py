"""The runner's link to a test host: gRPC on a private local socket.

Import from the submodules. Only `client` and `server` import gRPC, which takes longer than a warm
test run does, so both sides start their children first.
"""

PROTOCOL = 2
"""Both sides must speak the same. Raise it when a message changes its meaning."""
