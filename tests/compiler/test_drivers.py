import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import dobandit as db

CALLED = "from dobandit import compiled\n@compiled\ndef called(): return {}"
CALLING = "from dobandit.called import called\ndef calling(): return called()"
RUN = "from dobandit.calling import calling; from dobandit.compiler.drivers import driver; print(driver(calling)())"


def printed(code, **environment):
    command = [sys.executable, "-c", f"import sys, dobandit as db\n{code}"]
    return subprocess.check_output(command, text=True, env=os.environ | environment).strip()


@pytest.fixture
def package(tmp_path):
    """A copy of the package with two more files, which `PYTHONPATH=package.parent` imports."""
    ignored = shutil.ignore_patterns("__pycache__")
    folder = shutil.copytree(Path(db.__file__).parent, tmp_path / "dobandit", ignore=ignored)
    (folder / "called.py").write_text(CALLED.format(1))
    (folder / "calling.py").write_text(CALLING)
    return folder


def test_a_small_study_never_loads_the_compiler():
    code = """
agent = db.Agent(db.Problem("X -> M -> Y; X <-> Y", "Y", non_manipulable=["M"]), seed=0)
for step in range(50):
    agent.update(agent.choose(), {"M": step % 2, "Y": step % 3 % 2})
print(agent.summary()["plays"].sum(), "numba" in sys.modules)
"""
    assert printed(code) == "50 False"


def test_cached_code_does_not_outlive_a_change_to_a_file_that_it_calls(package, tmp_path):
    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert printed(RUN, **environment) == "1"
    assert list((tmp_path / "cache").rglob("*calling*.nbi"))
    (package / "called.py").write_text(CALLED.format(20))
    assert printed(RUN, **environment) == "20"


def test_it_works_where_no_cache_can_be_written(package, tmp_path):
    """Root may write anywhere, so files stand where the folders would go."""
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    assert printed(RUN, PYTHONPATH=str(tmp_path), **environment) == "1"
    assert not list(tmp_path.rglob("*.nbi"))


@db.compiled
class Namesake(NamedTuple):
    """Its method and its field are named as the verbs of our own states are."""

    chances: np.ndarray

    def draw(self, rng):
        return np.argmax(self.chances)

    def choose(self, rng, context):
        return self.draw(rng)

    def update(self, arm, context, observation):
        pass


@db.compiled
class Untypable(NamedTuple):
    plays: np.ndarray

    def choose(self, rng, context):
        return len(Path())

    def update(self, arm, context, observation):
        pass


class Starts(db.Policy):
    def __init__(self, kind):
        self.kind = kind

    def start(self, setup):
        return self.kind(np.array([0.0, 1.0, 0.0]))


def test_a_users_names_do_not_clash_with_ours():
    summary = db.simulate("front-door", ["thompson", Starts(Namesake)], rounds=100, runs=1).summary()
    assert summary["regret"][1] == pytest.approx(100 * (0.56 - 0.44))
    agent = db.Agent(db.World.named("front-door").problem, policy=Starts(Namesake))
    assert agent.choose().action == agent.arms[1]


def test_a_state_that_cannot_be_compiled_is_explained():
    with pytest.raises(db.ProblemError, match="without @compiled it runs as it is"):
        db.simulate("front-door", Starts(Untypable), rounds=10, runs=1)
