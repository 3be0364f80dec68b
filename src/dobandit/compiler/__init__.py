"""Code that runs as plain Python, and compiles when that is worth the wait. Only `bridge.py` imports Numba."""
