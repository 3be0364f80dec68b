"""Formulas for causal effects: derive, simplify, render, evaluate."""
