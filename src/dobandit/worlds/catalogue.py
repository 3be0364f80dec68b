"""The names of the built-in worlds, without loading any."""

from pathlib import Path

TASKS = {path.stem: path for path in sorted((Path(__file__).parent / "tasks").glob("*.toml"))}
RANGE_TASKS = {path.stem: path for path in sorted((Path(__file__).parent / "tasks/ranges").glob("*.toml"))}
PROXY_TASKS = {
    "binary-proxy": "dobandit.worlds.synthetic:binary_proxy",
    "linear-proxy": "dobandit.worlds.synthetic:linear_proxy",
    "digits": "dobandit.worlds.labelled:digits",
}
NAMES = [*TASKS, *RANGE_TASKS, *PROXY_TASKS]
SHIFTS = ["high-to-low", "low-to-high", "positive-to-negative", "negative-to-positive"]
