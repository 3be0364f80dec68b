"""Policies played against worlds."""
