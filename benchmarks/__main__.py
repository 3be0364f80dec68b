"""`python -m benchmarks [SECTION ...]` measures those sections, or all, and rewrites them in results.md."""

import os
import platform
import re
import sys
from importlib import import_module
from inspect import getdoc
from pathlib import Path

from benchmarks.measure import ROOT, Unavailable
from dobandit.compiler.source import source_digest

SECTIONS = [
    "true_answers",
    "proxy_answers",
    "verdicts",
    "parallel_bandit",
    "drift",
    "shipping",
    "page_claims",
    "log_estimates",
    "log_answers",
    "wide_regret",
    "wide_wrong",
    "labelled_tables",
    "wide_speed",
    "continuous",
    "continuous_reward",
    "continuous_answers",
    "continuous_drift",
    "continuous_speed",
    "papers_2019",
    "default_regret",
    "wrong_assumptions",
    "propensities",
    "networks",
    "transfer_regret",
    "papers_2025",
    "papers_2025_images",
    "simulation_speed",
    "transfer_speed",
    "live_speed",
    "graph_speed",
    "log_speed",
    "store_speed",
    "start_up",
    "serving",
    "interfaces",
]
PAGE = ROOT / "benchmarks" / "results.md"
INTRODUCTION = """# Every target beside its measurement

A *Must* is what a release should meet, and a *Goal* is where we are going.
[Figures](../docs/figures.md) has the main comparisons.

`make benchmarks` measures everything here and writes this page; `python -m benchmarks SECTION` redoes one
section. Regrets are means ± standard errors. Times are the best of several turns, taken side by side with the
peer on one thread unless a row says otherwise. Real networks and tables are read from `../shared/data`.
Sections that name the same `source`, a hash of the package's files, measured the same code.
"""


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"


def main(names: list[str]) -> int:
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"Unknown sections {sorted(unknown)}; choose from {SECTIONS}.")
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    missed = 0
    for name in names or SECTIONS:
        lines = ["| Work | Measured | Figure | Must | Goal |", "|---|---|---|---|---|"]
        try:
            section = import_module(f"benchmarks.{name}")
            for figure in section.figures():
                lines.append(f"| {' | '.join(figure.cells())} |")
                print(lines[-1], flush=True)
                missed += not figure.meets(figure.must)
        except (Unavailable, ModuleNotFoundError) as reason:
            print(f"Skipped {name}: {reason}", file=sys.stderr)
            continue
        written = dict(
            re.findall(r"<!-- (\w+) -->\n(.*?)(?=\n<!--|\Z)", PAGE.read_text(encoding="utf-8"), re.DOTALL)
        )
        written[name] = (
            f"## {getdoc(section)}\n\nSection `{name}`, source `{source_digest()[:8]}`, on {machine()}.\n\n"
            + "\n".join(lines)
            + "\n"
        )
        parts = [f"<!-- {part} -->\n{written[part]}" for part in SECTIONS if part in written]
        PAGE.write_text("\n".join([INTRODUCTION, *parts]), encoding="utf-8")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
