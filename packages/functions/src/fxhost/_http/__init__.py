"""The HTTP trigger: from an httpx request to an invocation, and back to a response."""
