"""Where a study stands, for the terminal, the report and the service alike."""

from collections.abc import Mapping
from typing import Any

from dobandit.live.agent import Agent
from dobandit.problems.problem import label

_PENDING_SHOWN, _LOOKED_AT = 20, 2_000


def status(
    agent: Agent, context: Mapping[str, Any] | None = None, baseline: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    table, progress = agent.summary(context=context, baseline=baseline), agent.progress()
    warnings = agent.contradictions() if "contradicted" in table.columns else []
    if progress.pending > max(progress.decisions / 2, 9):
        warnings.append(
            f"Most results are missing: {progress.pending:,} of {progress.decisions:,} decisions have none. That is "
            "usual just after a batch. But if only successes are reported, the means are far too high; start the "
            "study with an expiry and a default reward."
        )
    waiting = [entry for entry in agent.history(_LOOKED_AT) if entry.observation is None]
    return {
        "policy": agent.policy.name,
        **progress._asdict(),
        "pending": progress.pending,
        "arms": table.drop("contradicted", strict=False).to_dicts(),
        "warnings": warnings,
        "latest_pending": [
            {"decision": e.id, "arm": label(agent.setup.arms[e.arm])} for e in waiting[-_PENDING_SHOWN:]
        ],
    }
