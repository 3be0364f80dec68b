"""Problems as TOML files."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from dobandit.diagrams.diagram import Diagram
from dobandit.diagrams.formats.reading import text_of
from dobandit.errors import ProblemError, TooLarge, quote, suggestion

_PROXY_NEEDS = ("action", "reward", "hidden", "proxy")
_PROXY_KEYS = (*_PROXY_NEEDS, "levels", "success", "reward_values", "minimize", "settable")


def overridden(keywords: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`keywords` with `changes` applied. A change also displaces the keyword that it may not be given with."""
    rivals = [{"manipulable", "non_manipulable"}, {"success", "reward_values"}]
    displaced = {name for pair in rivals if pair & changes.keys() for name in pair}
    return {name: value for name, value in keywords.items() if name not in displaced} | dict(changes)


def is_toml(path: str | PathLike[str]) -> bool:
    return str(path).lower().endswith(".toml")


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise ProblemError(f"This is not valid TOML: {error}.") from None
    except RecursionError:
        raise TooLarge(
            "The TOML is nested too deeply. A problem needs only lists and tables of values."
        ) from None


def check_keys(stated: Mapping[str, Any], known: Collection[str]) -> None:
    for key in stated:
        if key not in known:
            raise ProblemError(f"There is no setting {quote(key)} {suggestion(key, known)}.")


def diagram_path(stated: object, toml: str | PathLike[str]) -> Path | None:
    """The file that a `diagram` key names, unless the key holds the diagram itself."""
    if isinstance(stated, str) and not re.search(r"->|<-|[{\n→←↔]", stated):
        return Path(toml).parent / stated
    return None


def diagram_of(stated: Any, toml: str | PathLike[str] | None) -> Diagram:
    """Only a TOML file may name another file. Without one, any text is the diagram itself."""
    if isinstance(stated, Mapping):
        check_keys(stated, ("directed", "bidirected", "nodes", "hidden"))
        return Diagram(**stated)
    if not isinstance(stated, str):
        alternative = "" if toml is None else ", or the path of a diagram file"
        raise ProblemError(f'A problem needs diagram = "X -> Y"{alternative}.')
    path = None if toml is None else diagram_path(stated, toml)
    return Diagram.parse(stated) if path is None else Diagram.read(path)


@contextmanager
def keywords_of(
    path: str | PathLike[str], changes: Mapping[str, Any], keys: Collection[str]
) -> Iterator[dict[str, Any]]:
    """The keywords of `Problem` that a TOML or diagram file states."""
    with text_of(path) as text:
        stated = overridden(parse_toml(text) if is_toml(path) else {}, changes)
        yield keywords_in(
            stated, keys, lambda own: diagram_of(own, path) if is_toml(path) else Diagram.parse(text)
        )


def keywords_in(
    settings: Mapping[str, Any], keys: Collection[str], read_diagram: Callable[[Any], Diagram]
) -> dict[str, Any]:
    """The keywords of `Problem`, or of `with_proxy`, from settings in the shape of a TOML file."""
    stated = dict(settings)
    if "proxy" in stated:
        check_keys(stated, _PROXY_KEYS)
        if missing := [key for key in _PROXY_NEEDS if key not in stated]:
            raise ProblemError(f"A problem with a proxy needs the setting {quote(missing[0])}.")
        return stated
    check_keys(stated, keys)
    diagram = read_diagram(stated.get("diagram"))
    for table in ("levels", "settable", "costs"):
        if isinstance(inner := stated.get(table), Mapping) and (
            lost := (inner.keys() & keys) - {*diagram.nodes}
        ):
            raise ProblemError(
                f"The setting {quote(min(lost))} lies inside [{table}]. Move it above that heading."
            )
    stated["diagram"] = diagram.hide(stated.pop("hidden", ()))
    return stated
