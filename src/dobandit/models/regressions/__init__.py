"""One Bayesian regression for each variable, on its causes. `network.py` puts them together."""
