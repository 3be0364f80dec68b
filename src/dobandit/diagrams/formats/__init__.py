"""The files that hold diagrams."""
