"""What runs in a child: a listing, the warm parent, or a generation."""
