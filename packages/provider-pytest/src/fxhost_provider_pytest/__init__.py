"""The pytest provider."""
