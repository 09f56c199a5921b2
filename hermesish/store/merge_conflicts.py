"""Git's conflict markers in Markdown. Inside a code block they are taken for an example."""

from collections.abc import Iterator
from itertools import pairwise

from hermesish.text import lazy_pattern

_MARKER = lazy_pattern(r"([<|>])\1{6}(?: .*)?|={7}")


def conflict_problem(text: str) -> str | None:
    """What to tell the user, after the file's name."""
    if first := next(_markers(text.split("\n")), None):
        fix = "Keep the lines that you want, and delete the markers."
        return f"has git's conflict markers at line {first[0] + 1}. {fix}"
    return None


def without_markers(text: str) -> str:
    """Both sides of each conflict, without the version that they started from."""
    lines = text.split("\n")
    markers = list(_markers(lines))
    dropped = {index for index, _ in markers}
    for (start, kind), (end, _) in pairwise(markers):
        if kind == "|":
            dropped.update(range(start, end))
    return "\n".join(line for index, line in enumerate(lines) if index not in dropped)


def _markers(lines: list[str]) -> Iterator[tuple[int, str]]:
    in_code = in_conflict = False
    for index, line in enumerate(lines):
        if line.startswith("```") and not in_conflict:
            in_code = not in_code
        # Outside a conflict, ======= underlines a heading.
        elif not in_code and _MARKER.fullmatch(line.rstrip()) and (in_conflict or line[0] in "<>"):
            in_conflict = line[0] != ">"
            yield index, line[0]
