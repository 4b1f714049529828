"""The unittest provider."""
