"""Line breaks inside Japanese text, which has no spaces to break at."""

import re

from rich import _wrap

_WIDE = "\u3001-\u30ff\u3400-\u9fff\uff01-\uff60"
_OPENS, _CLOSES = "「『（【", "、。，．！？」』）】ーぁぃぅぇぉっゃゅょァィゥェォッャュョ"


def break_between_characters() -> None:
    """Rich takes a whole Japanese sentence for one word, and leaves the line before it half empty.

    It has no setting for this. Should it stop using the pattern, only the wrapping gets worse.
    """
    _wrap.re_word = re.compile(rf"\s*[{_OPENS}]*(?:[{_WIDE}]|[^\s{_WIDE}]+)[{_CLOSES}]*\s*")
