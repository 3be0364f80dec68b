"""How draws become chances. Every rule keeps the protocol in `rule.py`."""
