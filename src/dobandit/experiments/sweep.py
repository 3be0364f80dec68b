"""Play a grid's cells on local cores or a Dask cluster. A cell's result depends on nothing but the cell."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path

import joblib
import polars as pl

from dobandit.data.progress import progress_bar
from dobandit.errors import InputError, extra
from dobandit.experiments.endings import ending_summary
from dobandit.experiments.grid import Cell
from dobandit.experiments.parts import Parts, write_whole


def sweep(
    cells: Sequence[Cell], out: Path, workers: int | None = None, cluster: str | None = None
) -> pl.DataFrame:
    """The rows of `Results.runs`. Finished cells are kept in a folder beside `out`, and are not played again."""
    parts = Parts(out.with_suffix(".parts"))
    waiting = [cell for cell in cells if not parts.path(cell.key).exists()]
    with progress_bar() as bar:
        task = bar.add_task("Sweeping", total=len(cells), completed=len(cells) - len(waiting))
        for index, table in _locally(waiting, workers) if cluster is None else _on_cluster(waiting, cluster):
            parts.put(waiting[index].key, table)
            bar.advance(task)
    results = pl.concat(parts.get(cell.key, cell.play) for cell in cells)
    write_whole(results, out)
    return results


def summarised(results: pl.DataFrame) -> pl.DataFrame:
    regret = pl.col("regret")
    return results.group_by("world", "policy", "arms", "rounds", maintain_order=True).agg(
        runs=pl.len(),
        regret=regret.mean(),
        se=regret.std() / pl.len().sqrt(),
        worst=regret.max(),
        **(ending_summary() if "shortfall" in results.columns else {}),
    )


def _play(index: int, cell: Cell) -> tuple[int, pl.DataFrame]:
    return index, cell.play()


def _locally(cells: Sequence[Cell], workers: int | None) -> Iterator[tuple[int, pl.DataFrame]]:
    parallel = joblib.Parallel(
        min(workers or joblib.cpu_count(), max(len(cells), 1)), return_as="generator_unordered"
    )
    yield from parallel(joblib.delayed(_play)(*numbered) for numbered in enumerate(cells))


def _on_cluster(cells: Sequence[Cell], address: str) -> Iterator[tuple[int, pl.DataFrame]]:
    """Dask gives a lost worker's cells to the others."""
    with extra("cluster"):
        import distributed

    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        futures = [client.submit(partial(_play, index, cell), pure=False) for index, cell in enumerate(cells)]
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except (distributed.KilledWorker, CancelledError, OSError) as error:
                raise InputError(
                    f"The cluster failed ({error}). Finished cells are kept; run the sweep again."
                ) from None
