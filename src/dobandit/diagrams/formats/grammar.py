"""Parsing with Lark, with syntax errors in the user's terms."""

from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from dobandit.errors import DiagramError, quote

COMMENTS = r"""
%ignore /\/\/[^\n]*/
%ignore /\/\*(.|\n)*?\*\//
"""
QUOTE_HINT = " Put a name with unusual characters in double quotes."


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr")


def parse_tree(grammar: str, text: str, language: str, hint: str = "") -> Tree[Token]:
    try:
        return _parser(grammar).parse(text)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            raise DiagramError(
                f"The {language} ends too early: a name or a closing bracket is missing."
            ) from None
        rest = text.split("\n")[error.line - 1][error.column - 1 :].strip()
        found = quote(rest) if rest else "the end of the line"
        raise DiagramError(
            f"Line {error.line}, column {error.column} is not valid {language}: did not expect {found}.{hint}"
        ) from None
