"""`dobandit identify`."""

import click

from dobandit.cli.inputs import Flags, as_json, load_problem, names_option, problem_flags, split
from dobandit.cli.output import say, show_json
from dobandit.errors import InputError, NotIdentifiable, quote

_SOURCE_HELP = """Data that you have; repeat for several. "observe", or parts such as
"do=X,Z; shifted=W; recorded=X,Y; chosen_on=C".  [default: observe]"""
_MOST = 50  # sets, and estimators of each


@click.command()
@click.argument("stated", metavar="PROBLEM")
@names_option("--do", "The variables to set.  [default: each set worth trying]")
@names_option("--given", "The variables to condition on.")
@click.option("--source", metavar="DATA", multiple=True, help=_SOURCE_HELP)
@click.option("--all", "every", is_flag=True, help=f"List up to {_MOST} different estimators of each effect.")
@click.option("--latex", is_flag=True, help="Print LaTeX.")
@problem_flags
@as_json
def identify(
    stated: str,
    flags: Flags,
    do: list[str] | None,
    given: list[str] | None,
    source: tuple[str, ...],
    every: bool,
    latex: bool,
    json: bool,
) -> None:
    """The formula for an effect on the reward, or what obstructs it."""
    from itertools import islice

    from dobandit.identification import identify as engine
    from dobandit.identification.formula import effect_text
    from dobandit.identification.sources import Source

    problem = load_problem(stated, flags, needs_values=False)
    diagram, outcome, given = problem.diagram, [problem.reward], given or []
    sources = [Source(**_parts(text)) for text in source] or None
    sets = (
        [do]
        if do is not None
        else sorted(islice(problem.intervention_sets(), _MOST), key=lambda s: (len(s), sorted(s)))
    )
    answers = []
    for names in (diagram.known(names, "--do") for names in sets):
        question, effect = (diagram, outcome, names, given, sources), effect_text(outcome, names, given)
        try:
            formulas = (
                list(islice(engine.estimators(*question), _MOST)) if every else [engine.identify(*question)]
            )
        except NotIdentifiable as failure:
            answers.append({"effect": effect, "identifiable": False, "obstruction": str(failure)})
        else:
            answers += [
                {"effect": effect, "identifiable": True, "formula": str(f), "latex": f.to_latex()}
                for f in formulas
            ]
    if json:
        return show_json(answers)
    for answer in answers:
        say(
            str(
                answer.get("obstruction") or f"{answer['effect']} = {answer['latex' if latex else 'formula']}"
            )
        )
    return None


def _parts(text: str) -> dict[str, list[str]]:
    parts = {}
    for part in filter(None, map(str.strip, text.split(";"))):
        keyword, sign, names = part.partition("=")
        if sign and keyword.strip() in ("do", "shifted", "recorded", "chosen_on"):
            parts[keyword.strip()] = split([names])
        elif part != "observe":
            raise InputError(
                f'--source: {quote(part)} is not "observe", do=, shifted=, recorded= or chosen_on=.'
            )
    return parts
