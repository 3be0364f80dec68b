"""Worlds as files: TOML with equations, and BIF networks."""

import pkgutil
from collections.abc import Mapping
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dobandit.diagrams.diagram import Diagram
from dobandit.diagrams.formats import bif
from dobandit.diagrams.formats.reading import format_of, text_of
from dobandit.errors import ProblemError, prefixed, quote, suggestion
from dobandit.problems.file import check_keys, diagram_of, diagram_path, is_toml, overridden, parse_toml
from dobandit.problems.problem import KEYS, Problem
from dobandit.worlds.catalogue import NAMES, PROXY_TASKS, RANGE_TASKS, TASKS
from dobandit.worlds.causal import CausalWorld
from dobandit.worlds.drifting import Drifting
from dobandit.worlds.equations import from_equations
from dobandit.worlds.model import Mechanism
from dobandit.worlds.rehearsal import Rehearsal
from dobandit.worlds.shares import Share
from dobandit.worlds.truth import Truth

_NO_TRUTH = "A world needs its mechanisms: [equations] and [noise] in a TOML file, or a BIF network."
_NO_DRIFT = '[drift] needs a share, such as "round > 1000", and [drift.equations] or [drift.noise].'


def named(name: str, changes: Mapping[str, Any]) -> Truth:
    if name not in NAMES:
        raise ProblemError(f"There is no built-in world {quote(name)} {suggestion(name, NAMES)}.")
    if name in PROXY_TASKS:
        build = pkgutil.resolve_name(PROXY_TASKS[name])
        check_keys(changes, signature(build).parameters)
        return build(**changes)
    return read((TASKS | RANGE_TASKS)[name], changes)


def read(path: str | PathLike[str], changes: Mapping[str, Any]) -> Rehearsal:
    with text_of(path) as text:
        stated = overridden({"name": Path(path).stem} | (parse_toml(text) if is_toml(path) else {}), changes)
        check_keys(stated, (*KEYS, "name", "equations", "noise", "believed", "logs", "drift"))
        believed, logs = stated.pop("believed", None), stated.pop("logs", [])
        world = _drifting(path, text, stated) if "drift" in stated else _truth(path, text, stated)
        world = world if believed is None else world.believing(diagram_of(believed, path))
        if not isinstance(logs, list) or not all(isinstance(log, Mapping) and "rows" in log for log in logs):
            raise ProblemError("Each [[logs]] table needs rows, the number of rows to generate.")
        for log in logs:
            check_keys(log, ("rows", "do", "shifted", "declared"))
            world = world.with_log(**log)
        return world


def _truth(path: str | PathLike[str], text: str, stated: dict[str, Any]) -> Rehearsal:
    if "equations" in stated:
        if "diagram" in stated:
            raise ProblemError("The equations give the diagram, so leave the setting diagram out.")
        return from_equations(stated.pop("equations"), stated.pop("noise", {}), **stated)
    if "noise" in stated:
        raise ProblemError(_NO_TRUTH)
    if not is_toml(path):
        return _network(text, **stated)
    if (network := diagram_path(stated.pop("diagram", None), path)) is None:
        raise ProblemError(_NO_TRUTH)
    with text_of(network) as text:
        return _network(text, **stated)


def _drifting(path: str | PathLike[str], text: str, stated: dict[str, Any]) -> Rehearsal:
    drift = stated.pop("drift")
    if "equations" not in stated:
        raise ProblemError("[drift] changes [equations] and [noise], so the world needs equations.")
    if not isinstance(drift, Mapping):
        raise ProblemError(_NO_DRIFT)
    check_keys(drift, ("share", "equations", "noise"))
    changes = {table: drift[table] for table in ("equations", "noise") if table in drift}
    if (
        "share" not in drift
        or not all(isinstance(own, Mapping) for own in changes.values())
        or not any(changes.values())
    ):
        raise ProblemError(_NO_DRIFT)
    before = _truth(path, text, dict(stated))
    for table, changed in changes.items():
        known = stated.get(table, {})
        for name in changed:
            if name not in known:
                raise ProblemError(
                    f"[drift.{table}] has {quote(name)}, but [{table}] has not {suggestion(name, known)}."
                )
        stated[table] = {**known, **changed}
    with prefixed("After the drift"):
        after = _truth(path, text, stated)
    old, new = before.problem.diagram, after.problem.diagram
    if old != new:  # An edge that either world has is a cause at some time.
        both = Diagram(
            directed=[*old.directed, *new.directed],
            bidirected=[*old.bidirected, *new.bidirected],
            nodes=dict.fromkeys([*old.nodes, *new.nodes]),
            hidden={*old.hidden, *new.hidden},
        )
        before, after = before.believing(both), after.believing(both)
    return Drifting(before, after, Share(drift["share"]))


def _network(text: str, *, name: str, hidden: Any = (), **keywords: Any) -> Rehearsal:
    if format_of(text) != "bif":
        raise ProblemError(_NO_TRUTH)
    sketch, parents, rows = bif.read(text)
    diagram = Diagram.from_sketch(sketch).hide(hidden)
    model = {}
    for variable in diagram.nodes:
        shape = [len(sketch.levels[member]) for member in (*parents[variable], variable)]
        model[variable] = Mechanism(
            sketch.levels[variable], parents[variable], np.reshape(rows[variable], shape)
        )
    return CausalWorld(model, Problem(diagram, **keywords), name)
