"""What a test holds to reach the stores and the clock of a host."""
