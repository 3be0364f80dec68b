"""Reports are worked out in a process of their own. In a thread they would hold the GIL against every decision."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import asdict
from typing import Any, TypeVar

from dobandit.analysis.question import Asked
from dobandit.analysis.wording import Quantity
from dobandit.errors import InputError, StoreError
from dobandit.live.agent import Agent
from dobandit.problems.encoding import Encoding, unmatched
from dobandit.service.queries import asked_in

Found = TypeVar("Found")

_NICENESS = 10  # On a busy machine, decisions come first.

_agent: Agent | None = None  # in the other process


class Reporter:
    """The process starts with the first report, and opens the store for itself."""

    def __init__(self, opener: Callable[[], Agent]) -> None:
        self._opener, self._pool = opener, _pool()

    async def status(self, asked: Asked, tolerance: str | None) -> dict[str, Any]:
        return await self._ask(_status, asked, tolerance)

    async def recommendation(self, asked: Asked, tolerance: str | None) -> dict[str, Any]:
        return await self._ask(_recommendation, asked, tolerance)

    async def rule(
        self, contexts: Sequence[Mapping[str, Any]], baseline: Mapping[str, Any] | None
    ) -> dict[str, Any]:
        return await self._ask(_rule, contexts, baseline)

    async def page(self, fields: Mapping[str, str]) -> tuple[str, bool]:
        """Also whether the form's question could be answered."""
        return await self._ask(_page, fields)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    async def _ask(self, job: Callable[..., Found], *arguments: Any) -> Found:
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(_run, self._opener, job, *arguments))
        except BrokenProcessPool:
            self._pool = _pool() if pool is self._pool else self._pool
            raise StoreError("The process that makes reports was stopped. Ask again.") from None


def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle_in)


def _settle_in() -> None:
    """Leave Ctrl-C to the service, and never outlive it, even if it is killed."""

    def follow() -> None:
        if (service := multiprocessing.parent_process()) is not None:
            service.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
    if os.name == "posix":
        os.nice(_NICENESS)


def _run(opener: Callable[[], Agent], job: Callable[..., Found], *arguments: Any) -> Found:
    global _agent
    _agent = _agent or opener()
    return job(_agent, *arguments)


def _status(agent: Agent, asked: Asked, tolerance: str | None) -> dict[str, Any]:
    return agent.reading().status(asked._replace(tolerance=Quantity.of(agent.problem).tolerance(tolerance)))


def _recommendation(agent: Agent, asked: Asked, tolerance: str | None) -> dict[str, Any]:
    context, allowed = asked.context, Quantity.of(agent.problem).tolerance(tolerance)
    found = asdict(agent.recommend(context, asked.baseline, tolerance=allowed))
    return found if context is None else found | _unmatched(agent.setup.encoding, context)


def _rule(
    agent: Agent, contexts: Sequence[Mapping[str, Any]], baseline: Mapping[str, Any] | None
) -> dict[str, Any]:
    from dobandit.live.rule import as_json

    encoding = agent.setup.encoding
    labels = [_unmatched(encoding, context) for context in contexts]
    found = as_json(agent.recommend_many(contexts, baseline))
    return found | {"rows": [row | own for row, own in zip(found["rows"], labels, strict=True)]}


def _unmatched(encoding: Encoding, context: Mapping[str, Any]) -> dict[str, Any]:
    """A client sees no warning, so the answer names the labels that were taken as not known."""
    labels = unmatched(encoding.context(context, warn=False))
    return {"unmatched": labels} if labels else {}


def _page(agent: Agent, fields: Mapping[str, str]) -> tuple[str, bool]:
    from dobandit.reports.status import status_page

    reading = agent.reading()
    try:
        return status_page(reading, asked_in(fields, reading.setup.problem), is_served=True), True
    except InputError as error:
        if not fields or isinstance(error, StoreError):
            raise
        return status_page(reading, Asked(), is_served=True, refusal=str(error)), False
