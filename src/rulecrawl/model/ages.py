"""How old something is, in words."""

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def ago(seconds: float) -> str:
    for unit, length in _UNITS:
        if (count := int(seconds // length)) >= 1:
            return f"{count:,} {unit}{'s' * (count > 1)} ago"
    return "less than a minute ago"
