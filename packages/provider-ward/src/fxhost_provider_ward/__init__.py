"""The ward provider."""
