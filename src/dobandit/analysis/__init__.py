"""What rows and models say, for people to read."""
