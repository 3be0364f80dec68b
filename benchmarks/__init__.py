"""Every target, measured. `python -m benchmarks` rewrites docs/figures.md."""
