"""One posterior over all of a diagram's mechanisms and hidden causes."""
