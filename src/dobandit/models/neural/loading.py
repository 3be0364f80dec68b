"""Load the networks only when they are needed, and say so plainly if the extra is missing."""

from importlib import import_module
from typing import Any

from dobandit.errors import extra


def neural() -> Any:
    with extra("neural"):
        return import_module("dobandit.models.neural.vae")
