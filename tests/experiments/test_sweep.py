import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import dobandit as db
from dobandit.experiments.grid import read_grid
from dobandit.experiments.sweep import sweep

GRID = """worlds = ["instrument", "coin.toml"]
policies = ["thompson", { name = "ucb", exploration = [1, 2] }]
seeds = [0, 1]
rounds = 300
runs = 4
"""
COIN = 'reward = "Y"\nequations = { X = "U", Y = "X & V" }\nnoise = { U = 0.5, V = 0.5 }'


@pytest.fixture
def grid(cli):
    Path("coin.toml").write_text(COIN)
    Path("grid.toml").write_text(GRID)
    return Path("grid.toml")


def test_results_match_simulate_for_any_workers_and_only_what_changed_is_redone(cli, grid):
    assert len(cli("sweep", grid, "--workers", 1, "--json")) == 6
    alone = pl.read_parquet("grid.parquet")
    expected = db.simulate("instrument", db.UCB(1), rounds=300, runs=4, seed=1).runs()["regret"]
    assert alone.filter(world="instrument", policy="ucb(exploration=1)", seed=1)["regret"].equals(expected)
    cli("sweep", grid, "--workers", 2, "--out", "two.parquet")
    assert pl.read_parquet("two.parquet").equals(alone)
    Path("coin.toml").write_text(COIN.replace("V = 0.5", "V = 0.9"))
    cli("sweep", grid, "--workers", 1)
    assert len(list(Path("grid.parts").iterdir())) == 18


def test_a_sweep_for_the_best_arm_keeps_verdicts_and_pools_them_over_seeds(cli, grid):
    text = 'worlds = "coin.toml"\nseeds = [0, 1]\nrounds = 300\nruns = 2\ngoal = "best"\ntolerance = 0.2'
    grid.write_text(text)
    (row,) = cli("sweep", grid, "--workers", 1, "--json")
    table = pl.read_parquet("grid.parquet")
    expected = db.simulate(db.World.read("coin.toml"), rounds=300, runs=2, seed=1, goal="best", tolerance=0.2)
    assert table.filter(seed=1)[:, -6:].equals(expected.runs()[:, -6:])
    assert (row["settled"], row["rounds_to_verdict"]) == (1, table["rounds_to_verdict"].sort()[1])
    grid.write_text(text.replace("0.2", "0"))
    assert cli("sweep", grid, "--workers", 1, "--json")[0]["rounds_to_verdict"] > row["rounds_to_verdict"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", '"seeds"'),
        ("exploration", "explore", '"exploration"'),
        ("300", "0", "rounds"),
        ("runs = 4", 'goal = "fast"', "goal must be"),
        ("runs = 4", "tolerance = 0.1", 'goal="best"'),
    ],
)
def test_a_bad_grid_is_refused(cli, grid, old, new, message):
    grid.write_text(GRID.replace(old, new))
    assert message in cli("sweep", grid, status=2)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_that_loses_a_worker_gives_the_same_results(grid):
    distributed = pytest.importorskip("distributed", reason="needs the extra cluster")
    grid.write_text(GRID.replace("300", "200_000"))
    cells = read_grid(grid, str)
    expected = sweep(cells, Path("here.parquet"), workers=1)
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--no-dashboard",
            "--nthreads",
            "1",
            "--host",
            "127.0.0.1",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as doomed:
            try:
                running = pool.submit(sweep, cells, Path("there.parquet"), cluster=cluster.scheduler_address)
                deadline = time.monotonic() + 120
                while (
                    not list(Path("there.parts").glob("*.parquet"))
                    and not running.done()
                    and time.monotonic() < deadline
                ):
                    time.sleep(0.01)
            finally:
                doomed.kill()
        assert not running.done()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as second:
            try:
                assert running.result(120).equals(expected)
            finally:
                second.kill()
