"""The platform plugin."""
