"""What a node's attributes say about its variable."""

from collections.abc import Mapping

from dobandit.errors import DiagramError, quote

_MARKS = {
    **dict.fromkeys(["latent", "hidden", "unobserved", "observed"], "latent"),
    "outcome": "outcome",
    "selected": "selected",
}
_ANSWERS = {
    **dict.fromkeys(["true", "yes", "on", "t", "y"], True),
    **dict.fromkeys(["false", "no", "off", "f", "n"], False),
    # Graphviz, igraph, R and pandas write these for a node that lacks an attribute that others have.
    **dict.fromkeys(["", "none", "null", "nan", "na", "<na>"], None),
}


def answer(key: str, value: object) -> bool | None:
    """An attribute as yes or no, or None if it is unset."""
    text = bare(value).lower()
    try:
        return _ANSWERS[text] if text in _ANSWERS else float(text) != 0
    except ValueError:
        raise DiagramError(
            f"The attribute {quote(key)} is {quote(value)}. Write true or false, or rename the attribute."
        ) from None


def bare(value: object) -> str:
    """A value as text, without the quotes that pydot leaves on it."""
    return str(value).strip('" ')


def marks_in(attributes: Mapping[str, object]) -> dict[str, bool]:
    """Those of `latent`, `outcome` and `selected` that the attributes speak of, under any of their names."""
    marks: dict[str, bool] = {}
    for key, value in attributes.items():
        if mark := _MARKS.get(key := str(key).lower()):
            said = answer(key, value)
            raised = said is False if key == "observed" else said is True
            marks[mark] = marks.get(mark, False) or raised
    return marks
