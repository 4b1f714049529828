"""A Todo API."""
