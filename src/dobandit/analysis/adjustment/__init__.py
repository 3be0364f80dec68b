"""Means from logs in which the arms were not drawn blindly: doubly robust scores, and overlap."""
