import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from dobandit.cli.app import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("needs the real diagrams and tables in ../shared/data")
    return DATA


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder. Gives its output, parsed if JSON, or its message if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        if status:
            assert not printed.out
            return printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return run
