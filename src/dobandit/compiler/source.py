"""A name for this very version of the code."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest() -> str:
    """A hash of every source file of the package. Whatever is kept under it cannot outlive a change."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
