"""A formula for an effect, as text and LaTeX."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from dobandit.diagrams.diagram import Diagram
from dobandit.diagrams.graph import members
from dobandit.identification.expressions import Expression, Mean, Product, Sum, Term, parts_of
from dobandit.identification.sources import Source

if TYPE_CHECKING:
    from dobandit.arrays import Floats
    from dobandit.identification.samples import Sample


class _Style(NamedTuple):
    name: Callable[[str], str]
    term: str
    tag: str
    bar: str
    do: str
    sum: str
    mean: str
    bracket: str
    ratio: str


def _latex_name(name: str) -> str:
    words = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim "}
    escaped = re.sub(r"[\\^~{}$&#_% ]", lambda sign: words.get(sign[0], "\\" + sign[0]), name)
    return escaped if len(name) == 1 else rf"\mathit{{{escaped}}}"


_TEXT = _Style(
    str, "P{}({})", "[{}]", " | ", "do({})", "sum_{{{}}} {}", "mean_{{{}}} {}", "[{}]", "({}) / ({})"
)
_LATEX = _Style(
    _latex_name,
    "P{}({})",
    "^{{[{}]}}",
    r" \mid ",
    r"\mathrm{{do}}({})",
    r"\sum_{{{}}} {}",
    r"\operatorname{{mean}}_{{{}}} {}",
    r"\left[{}\right]",
    r"\frac{{{}}}{{{}}}",
)


@dataclass(frozen=True, repr=False)
class Formula:
    """A formula for a causal effect in terms of the data that you have, as `identify` returns it.

    It is frozen. `str` gives its right-hand side, and a notebook typesets it. Each term shows its source:
    `do(...)` is an experiment, and `P[shifted Z]` another population. `mean_{Z}` averages over a variable on whose
    level the exact value does not depend.

    Attributes
    ----------
    effect
        The left-hand side as text, such as `"P(Y | do(X))"`.
    diagram, outcome, do, given, sources
        The question that it answers, as for `identify`.
    sources_used
        The sources from which its terms come.

    Methods
    -------
    to_latex
    """

    diagram: Diagram
    outcome: tuple[str, ...]
    do: tuple[str, ...]
    given: tuple[str, ...]
    sources: tuple[Source, ...]
    expression: Product

    @property
    def effect(self) -> str:
        return effect_text(self.outcome, self.do, self.given)

    @property
    def sources_used(self) -> tuple[Source, ...]:
        terms = (part for part in parts_of(self.expression) if isinstance(part, Term))
        return tuple(dict.fromkeys(source for term in terms for source in self._sources_of(term)))

    def evaluate(self, samples: Sequence[Sample], sizes: Mapping[str, int]) -> Floats:
        """The effect's table over the levels of `do`, `given` and `outcome`, from a sample for each source.

        Where the rows do not settle it, it is NaN.
        """
        from dobandit.identification.samples import evaluate_on

        return evaluate_on(
            self.expression, self.diagram.graph, (*self.do, *self.given), self.outcome, samples, sizes
        )

    def to_latex(self) -> str:
        """Return the right-hand side as LaTeX, without dollar signs."""
        return self._render(_LATEX)

    def __str__(self) -> str:
        return self._render(_TEXT)

    def __repr__(self) -> str:
        return f"{self.effect} = {self}"

    def _repr_latex_(self) -> str:
        return (
            f"$\\displaystyle {effect_text(self.outcome, self.do, self.given, _LATEX)} = {self.to_latex()}$"
        )

    def _sources_of(self, term: Term) -> list[Source]:
        return [self.sources[number] for number in term.source_numbers]

    def _render(self, style: _Style) -> str:
        nodes = self.diagram.nodes
        position = self.diagram.graph.position

        def text(part: Expression, names: dict[int, str]) -> str:
            """`names` holds the variables that are bound so far. Binding one again adds a prime."""
            if isinstance(part, Term):
                return term(part, names)
            if isinstance(part, Product):
                top, bottom = (side(parts, names) for parts in (part.factors, part.divisors))
                return style.ratio.format(top, bottom) if part.divisors else top
            over = list(members(part.over if isinstance(part, Sum) else part.weights.of))
            inner = names | {
                index: names[index] + "'" if index in names else style.name(nodes[index]) for index in over
            }
            sign = style.mean if isinstance(part, Mean) else style.sum
            return sign.format(", ".join(inner[index] for index in over), text(part.body, inner))

        def side(parts: Sequence[Expression], names: dict[int, str]) -> str:
            ordered = sorted(parts, key=lambda part: -part.of.bit_length() if isinstance(part, Term) else 0)
            texts = [text(part, names) for part in ordered]
            closed = [
                shown if isinstance(part, Term) else style.bracket.format(shown)
                for part, shown in zip(ordered[:-1], texts, strict=False)
            ]
            return " ".join(closed + texts[-1:]) or "1"

        def term(part: Term, names: dict[int, str]) -> str:
            sources = self._sources_of(part)
            set_in_all = [name for name in sources[0].do if all(name in other.do for other in sources)]
            do = [] if part.needs_whole_log else set_in_all
            seen = part.given & ~self.diagram.graph.bits(do)
            of, given, set_ = (
                [names.get(index) or style.name(nodes[index]) for index in indices]
                for indices in (members(part.of), members(seen), map(position.__getitem__, do))
            )
            tag = ""
            if len(set(sources)) > 1:
                tag = style.tag.format(style.name(f"{len(sources)} sources"))
            elif sources[0].shifted:
                tag = style.tag.format(style.name("shifted " + ", ".join(sources[0].shifted)))
            return _probability(of, set_, given, style, tag)

        free = (*self.outcome, *self.do, *self.given)
        return text(self.expression, {position[name]: style.name(name) for name in free})


def effect_text(
    outcome: Sequence[str], do: Sequence[str], given: Sequence[str], style: _Style = _TEXT
) -> str:
    of, set_, seen = ([style.name(name) for name in names] for names in (outcome, do, given))
    return _probability(of, set_, seen, style)


def _probability(of: list[str], do: list[str], given: list[str], style: _Style, tag: str = "") -> str:
    conditions = ", ".join([*given, style.do.format(", ".join(do))] if do else given)
    return style.term.format(tag, ", ".join(of) + (style.bar + conditions if conditions else ""))
