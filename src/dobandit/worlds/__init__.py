"""Simulated truth, which policies never see."""
