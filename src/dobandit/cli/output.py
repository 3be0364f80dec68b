"""Results go to standard output, and everything else to standard error. Users' text stays text."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from dobandit.reports.cells import cell

_CONTROLS = {code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if chr(code) != "\n"}


def _printable(text: str, stream: TextIO) -> str:
    """With escapes for control characters, and for those that the stream's encoding lacks."""
    encoding = stream.encoding or "utf-8"
    return text.translate(_CONTROLS).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "") -> None:
    print(_printable(text, sys.stdout))


def note(text: str) -> None:
    print(_printable(text, sys.stderr), file=sys.stderr)


def show_json(value: Any) -> None:
    import json

    # JSON has no infinity.
    finite = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=2))


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Columns are never cut or wrapped, whatever the terminal's width."""
    from rich.cells import cell_len

    if not rows:
        return
    columns = []
    for name in rows[0]:
        texts = [name.replace("_", " "), *(cell(row[name]) for row in rows)]
        texts = [_printable(text, sys.stdout) for text in texts]
        width = max(map(cell_len, texts))
        texts.insert(1, "-" * width)
        on_left = any(isinstance(row[name], str) for row in rows)
        pads = [" " * (width - cell_len(text)) for text in texts]
        columns.append([text + pad if on_left else pad + text for text, pad in zip(texts, pads, strict=True)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())
