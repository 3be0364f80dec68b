"""`dobandit sweep`."""

from pathlib import Path

import click

from dobandit.cli.inputs import PATH, as_json, check_writable, load_policy
from dobandit.cli.output import note
from dobandit.cli.simulate import show_summary


@click.command()
@click.argument("grid", type=PATH)
@click.option("--out", type=PATH, metavar="FILE", help="The Parquet file of results.  [default: beside GRID]")
@click.option(
    "--workers", type=click.IntRange(1, 1_024), metavar="N", help="Local processes.  [default: every core]"
)
@click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
@as_json
def sweep(grid: Path, out: Path | None, workers: int | None, cluster: str | None, json: bool) -> None:
    """Many simulations from one TOML file. An interrupted sweep resumes."""
    from dobandit.experiments import sweep
    from dobandit.experiments.grid import read_grid

    cells = read_grid(grid, load_policy)
    out = out or grid.with_suffix(".parquet")
    check_writable(out)
    show_summary(sweep.summarised(sweep.sweep(cells, out, workers, cluster)), json)
    note(f"Wrote {out}")
