"""What a user says of a log: where its table is, and how it came about."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dobandit.diagrams.diagram import names_in
from dobandit.errors import DataError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Description:
    source: Path | pl.DataFrame
    do: tuple[str, ...]
    do_column: str | None
    chosen_on: tuple[str, ...]
    shifted: tuple[str, ...] | None
    unrecorded: tuple[str, ...]
    recode: Mapping[str, Mapping[Any, Any]]
    rename: Mapping[str, str]
    weight: str | None
    propensity: str | None

    def __init__(
        self,
        source: Any,
        *,
        do: Iterable[str] = (),
        do_column: str | None = None,
        chosen_on: Iterable[str] = (),
        shifted: Iterable[str] | None = None,
        unrecorded: Iterable[str] = (),
        recode: Mapping[str, Mapping[Any, Any]] | None = None,
        rename: Mapping[str, str] | None = None,
        weight: str | None = None,
        propensity: str | None = None,
    ) -> None:
        from dobandit.data.tables import frame

        if not isinstance(recode := recode or {}, Mapping) or not all(
            isinstance(m, Mapping) for m in recode.values()
        ):
            raise DataError('recode must map each variable to its replacements, as in {"Erk": {3: "HIGH"}}.')
        if not isinstance(rename := rename or {}, Mapping):
            raise DataError("rename must map columns to the diagram's variables.")
        for keyword, column in {"weight": weight, "propensity": propensity}.items():
            if not isinstance(column, str | None):
                raise DataError(f"{keyword} must be the name of one of the log's columns.")
        vars(self).update(
            weight=weight,
            propensity=propensity,
            source=Path(source) if isinstance(source, str | PathLike) else frame(source),
            do=names_in(do, "do"),
            do_column=None if do_column is None else names_in([do_column], "do_column")[0],
            chosen_on=names_in(chosen_on, "chosen_on"),
            shifted=None if shifted is None else names_in(shifted, "shifted"),
            unrecorded=names_in(unrecorded, "unrecorded"),
            recode={name: dict(mapping) for name, mapping in recode.items()},
            rename=dict(zip(map(str, rename), names_in(rename.values(), "rename"), strict=True)),
        )

    @property
    def name(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "The table"
