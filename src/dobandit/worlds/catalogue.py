"""The names of the built-in worlds, without loading any."""

from pathlib import Path

TASKS = {path.stem: path for path in sorted((Path(__file__).parent / "tasks").glob("*.toml"))}
