"""Line breaks inside Japanese text, which has no spaces to break at."""

from rich.segment import Segment

from hermesish.text import lazy_pattern

# Rich breaks lines at white space only. This character counts as white space and has no width.
_BREAK = "\x1f"
_WIDE = "\u3001-\u30ff\u3400-\u9fff\uff01-\uff60"
_OPENERS, _CLOSERS = "「『（【", "、。，．！？」』）】ーぁぃぅぇぉっゃゅょァィゥェォッャュョ"
_BREAK_POINT = lazy_pattern(
    rf"(?<=[^\s{_OPENERS}])(?=[^\s{_CLOSERS}])(?:(?<=[{_WIDE}])|(?=[{_WIDE}]))"
)


def with_break_points(text: str) -> str:
    """Mark where a line may break. Rich would otherwise take a whole sentence for one word."""
    return _BREAK_POINT.sub(_BREAK, text)


def without_break_points(line: list[Segment]) -> list[Segment]:
    return [segment._replace(text=segment.text.replace(_BREAK, "")) for segment in line]
