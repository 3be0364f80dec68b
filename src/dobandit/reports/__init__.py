"""Plots and pages, from plain tables."""
