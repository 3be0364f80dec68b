"""The one place that knows how Numba dispatches and caches."""
