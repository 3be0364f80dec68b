"""Logs as they would be had arms been drawn blindly and nothing gone missing, so that any model can learn them."""

from dataclasses import replace

from dobandit.data.setup import Setup


def weighted(setup: Setup) -> Setup:
    logs = list(setup.logs)
    for number, log in enumerate(logs):
        if not setup.problem.has_proxy and log.has_gaps(log.slots):
            from dobandit.models.crossfit.gaps import without_gaps  # SciPy is slow to load.

            log = without_gaps(replace(setup, logs=logs), log)
        if log.chosen_on_more or "weight" in log.table:
            from dobandit.models.worth import counted

            log = counted(setup, log)
        logs[number] = log
    return replace(setup, logs=logs) if logs else setup
