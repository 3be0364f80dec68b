import gc
import json
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.servers import postgresql_server
from dobandit.cli.app import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

gc.set_threshold(100_000)  # With Numba and JAX loaded, each full collection has millions of objects to visit.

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


@pytest.fixture(scope="session")
def postgres():
    """A real server of our own, on a socket in a temporary folder. Gives a function that makes a database."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        pytest.skip("needs PostgreSQL, as Debian's package postgresql installs it")
    psycopg = pytest.importorskip("psycopg", reason="needs the extra postgresql")
    # No test kills the server itself, so it need not wait for the disk.
    with postgresql_server(programs[-1], durable=False) as folder:
        numbers = count()

        def new_database():
            name = f"study{next(numbers)}"
            with psycopg.connect(
                f"postgresql://postgres@/postgres?host={folder}", autocommit=True
            ) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"postgresql://postgres@/{name}?host={folder}"

        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    return str(tmp_path / "study.db") if request.param == "sqlite" else request.getfixturevalue("postgres")()
