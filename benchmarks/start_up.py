"""Start-up and refusals

Whole processes, from start to exit.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dobandit as db
from benchmarks.measure import Figure, side_by_side, within


def python(*arguments: str, status: int = 0) -> None:
    installed = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package has its bytecode.
    finished = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=installed)
    assert finished.returncode == status, finished.stderr


def command(*arguments: object, status: int = 0) -> Callable[[], None]:
    return partial(python, "-m", "dobandit", *map(str, arguments), status=status)


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        problem, wide, nested = (Path(folder, name) for name in ("diet.toml", "wide.toml", "nested.dag"))
        problem.write_text('diagram = "Diet -> Cholesterol -> Health; Diet <-> Health"\nreward = "Health"')
        large = Path(folder, "large.dag")
        large.write_text(db.Diagram.random(30, seed=0).to_dagitty())
        jobs = {
            "`dobandit --help`": command("--help"),
            "`dobandit arms`, 3 variables": command("arms", problem),
            "`dobandit arms`, 30 variables": command("arms", large),
        }
        for work, job in jobs.items():
            ours, numpy = side_by_side(job, partial(python, "-c", "import numpy"), repeats=10)
            yield within(work, ours, "`import numpy`", numpy, 4, 2)

        nested.write_text("dag " + "{" * 10_000 + "X -> Y" + "}" * 10_000)
        wide.write_text(
            f'reward = "Y"\n[equations]\nY = "{" ^ ".join(f"U{i}" for i in range(40))}"\n[noise]\n'
        )
        wide.write_text(wide.read_text() + "".join(f"U{i} = 0.5\n" for i in range(40)))
        many = "import dobandit as db; db.Agent(db.Problem(db.Diagram.random(200, seed=1)))"
        refusals = {
            "too many arms": partial(python, "-c", many, status=1),
            "too many states": command("simulate", wide, status=2),
            "too many nested groups": command("arms", nested, status=2),
        }
        for work, job in refusals.items():
            yield Figure(f"Refuse {work}", "", side_by_side(job, repeats=2)[0], 2, unit=" s")
