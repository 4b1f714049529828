"""What a person sees: results, progress, listings and errors."""
