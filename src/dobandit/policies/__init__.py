"""Ways to choose an arm, one per file."""
