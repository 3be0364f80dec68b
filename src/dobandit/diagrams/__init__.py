"""Causal diagrams, and the graph operations on them."""
