"""Decisions for a real study."""
