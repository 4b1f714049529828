"""What runs functions unasked in Azure, and runs them here on `drain()` and `advance()`."""
