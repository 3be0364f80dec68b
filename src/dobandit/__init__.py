"""Causal bandits: find the interventions worth trying, and learn the best one.

The public names are listed in `__init__.pyi`. They load on first use, so that a question about a diagram never
waits for a compiler.
"""

import lazy_loader

__version__ = "0.3.0.dev0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
