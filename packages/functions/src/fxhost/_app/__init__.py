"""What an app is made of: its folder, its settings and its functions."""
