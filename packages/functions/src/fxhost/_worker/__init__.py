"""The Python worker around Microsoft's runtime, and the two ways of reaching it."""
