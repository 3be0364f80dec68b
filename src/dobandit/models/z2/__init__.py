"""Estimates that arms share through z²ID formulas (Lee and Bareinboim 2019)."""
