"""A value as tables show it, in pages and in the terminal."""


def cell(value: object) -> str:
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if abs(value) >= 1e9 or 0 < abs(value) < 0.01:
            return f"{value:.3g}"
        case float():
            return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3f}"
    return str(value)
