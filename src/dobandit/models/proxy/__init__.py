"""A hidden context seen through a proxy: fit what is invariant on the log, and infer the rest online."""
