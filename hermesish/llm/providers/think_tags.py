"""Separates a leading thought from the reply, for servers that leave its tags in the text."""

from hermesish.llm.types import Delta
from hermesish.text import lazy_pattern

_OPEN, _CLOSE = "<think>", "</think>"
# In a sentence about the tag, it follows a space or a quote and does not end the line.
_LONE_CLOSE = lazy_pattern(r"""(?<![ `'"「])</think>|</think>(?=\n)""")


class ThinkTags:
    """Some chat templates put the opening tag in the prompt, so that only the closing one comes.

    With `starts_in_thought` that is expected, and text streams as thought until the tag. Otherwise
    it streams as the reply, and is split when the reply is complete.
    """

    def __init__(self, starts_in_thought: bool) -> None:
        self.opening_tag_missing: bool | None = None
        """Whether the thought came without its opening tag. None if that cannot be told."""
        self._assume_thinking = starts_in_thought
        self._has_reasoning_field = False
        self._buffer = ""
        self._state = "opening"
        self._text: list[str] = []
        self._thought: list[str] = []

    def expect_no_thought(self) -> None:
        """The server sends reasoning in a field of its own."""
        self._assume_thinking, self._has_reasoning_field = False, True

    def feed(self, text: str) -> Delta:
        self._buffer += text
        thought = ""
        if self._state == "opening":
            start = self._buffer.lstrip()
            if start.startswith(_OPEN):
                self._buffer, self._state = start.removeprefix(_OPEN), "thinking"
                self._assume_thinking = False
            elif not _OPEN.startswith(start):
                self._state = "thinking" if self._assume_thinking else "replying"
        if self._state == "thinking":
            thought, closed, self._buffer = self._buffer.partition(_CLOSE)
            if closed:
                self._state, self.opening_tag_missing = "closed", self._assume_thinking
            else:
                thought, self._buffer = thought[: -len(_CLOSE)], thought[-len(_CLOSE) :]
        if self._state == "closed" and self._buffer.strip():
            self._buffer, self._state = self._buffer.lstrip(), "replying"
        if self._state != "replying":
            return self._record("", thought)
        text, self._buffer = self._buffer, ""
        return self._record(text, thought)

    def finish(self, *, complete: bool) -> Delta:
        """Flush the buffer. `complete` is false if the reply ended at its length limit."""
        if self._state != "thinking":
            return self._record(self._buffer, "")
        if self._assume_thinking and complete:  # No tag came, so all of it was the reply.
            text, self._thought = "".join(self._thought) + self._buffer, []
            self.opening_tag_missing = False
            return self._record(text, "")
        return self._record("", self._buffer)

    def text_and_thought(self) -> tuple[str, str]:
        text, thought = "".join(self._text), "".join(self._thought)
        had_thought = self._has_reasoning_field or self.opening_tag_missing is not None
        if not had_thought and (tag := _LONE_CLOSE.search(text)):
            before = text[: tag.start()]
            if _OPEN not in before and before.count("```") % 2 == 0:
                self.opening_tag_missing = True
                return text[tag.end() :].lstrip(), before
        return text, thought

    def _record(self, text: str, thought: str) -> Delta:
        self._text.append(text)
        self._thought.append(thought)
        return Delta(text, thought)
