"""What stands between a study's record and its policy."""
