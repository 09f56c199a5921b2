"""A command's output as a terminal would leave it, and the few lines that say most."""

from collections.abc import Sequence

from hermesish.nlp.error_lines import find_errors
from hermesish.text import COLOUR_CODE, lazy_pattern

_RULE = lazy_pattern(r"^([=_*#-])\1{4,} | ([=_*#-])\2{4,}$")
_COMPARED_CHARACTERS = 60


def output_lines(output: str) -> list[str]:
    """Without colour codes, and with only the last state of a line that redraws itself."""
    text = COLOUR_CODE.sub("", output).rstrip().lstrip("\n")
    return [line.rstrip().rpartition("\r")[2] for line in text.split("\n")] if text else []


def excerpt(lines: Sequence[str], count: int, *, failed: bool) -> list[str]:
    """The end, where programs sum up. After a failure, the errors and then the last line."""
    if len(lines) <= count:
        return list(lines)
    filled = [line for line in lines if any(map(str.isalnum, line))]
    errors = find_errors("\n".join(filled), failed=True)[: count - 1] if failed else []
    first_places = {
        line.strip()[:_COMPARED_CHARACTERS]: place
        for place, line in reversed(list(enumerate(filled)))
    }
    starts = (error.text[:_COMPARED_CHARACTERS] for error in errors)
    places = {first_places[start] for start in starts if start in first_places}
    for place in reversed(range(len(filled))):
        if len(places) >= count:
            break
        places.add(place)
    return [_RULE.sub("", filled[place]) for place in sorted(places)]
