"""Makes probes from a conversation: the details that a later message went on to use."""

import random
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice, zip_longest

from hermesish.context.request import full_text
from hermesish.lab.compression.details import Detail, argument_texts, details_of
from hermesish.lab.probes import Probe, find_whole
from hermesish.lab.recording import RecordedMessage, Recording
from hermesish.llm import tokens
from hermesish.nlp.tokenizer import normalize_line
from hermesish.schema.events import Message
from hermesish.text import mask_secrets, one_line, split_sentences

_MIN_PROBES, _MAX_PER_KIND = 50, 60
_MAX_MESSAGES, _MAX_DETAILS_PER_MESSAGE, _MAX_USES_PER_DETAIL = 600, 20, 3
_LOOK_BACK_CHARACTERS = 2_000_000
# No strategy removes the latest messages, so a detail among them would tell none apart.
_MIN_GAP_SHARE = 0.1
_QUOTE_CHARACTERS = 200
_BLANK = "____"


class GeneratedProbe(Probe, frozen=True, kw_only=True):
    """`answer` is a detail from the message in `evidence`."""

    quote: str
    round: int
    """The request that should hold the detail."""
    used_by: str | None
    """The role that used it again there. None for a detail that did not come back."""


def generate_probes(recording: Recording, window: int, seed: int) -> list[GeneratedProbe]:
    """Where few details come back, some of the others make up the number."""
    rng = random.Random(seed)
    sessions = _sessions(recording)
    written = [number for number, said in recording.messages.items() if said.message.role != "tool"]
    sampled = set(rng.sample(written, min(len(written), _MAX_MESSAGES)))
    reused: list[GeneratedProbe] = []
    others: list[GeneratedProbe] = []
    for messages, last_round in sessions:
        history = _History()
        for number, said in messages.items():
            details = details_of(said.message) if number in sampled else []
            for detail in details[:_MAX_DETAILS_PER_MESSAGE]:
                if (earlier := history.last_mention(detail.text)) is None:
                    others += _asked_later(detail, number, said, last_round, rng)
                elif history.tokens_after(earlier) >= window * _MIN_GAP_SHARE:
                    reused += _used_again(detail, earlier, messages[earlier], said)
            history.add(number, said.message)
    probes = _balanced(reused, rng)
    taken = {probe.answer for probe in probes}
    others = [probe for probe in others if probe.answer not in taken]
    probes += _balanced(others, rng)[: max(0, _MIN_PROBES - len(probes))]
    return sorted(probes, key=lambda probe: probe.round)


def _sessions(recording: Recording) -> Iterator[tuple[dict[int, RecordedMessage], int]]:
    """The messages of each, and its last round. What an earlier one said was never compressed."""
    starts = [index for index, one in enumerate(recording.rounds) if one.starts_empty]
    ends, turns = [*starts[1:], len(recording.rounds)], [recording.rounds[i].turn for i in starts]
    numbered = recording.messages.items()
    for index, messages in groupby(numbered, lambda item: bisect_right(turns, item[1].turn) - 1):
        yield dict(messages), ends[index] - 1


class _History:
    """The messages so far, for finding where a detail was last mentioned."""

    def __init__(self) -> None:
        self._text = ""
        self._dropped = 0
        self._starts: list[int] = []
        self._numbers: list[int] = []
        self._tokens = 0
        self._tokens_up_to: dict[int, int] = {}

    def add(self, number: int, message: Message) -> None:
        text = _all_text(message)
        self._starts.append(self._dropped + len(self._text))
        self._numbers.append(number)
        self._tokens_up_to[number] = self._tokens = self._tokens + tokens.count(text)
        self._text += f"{normalize_line(text)}\n"
        if (excess := len(self._text) - _LOOK_BACK_CHARACTERS) > 0:
            self._text, self._dropped = self._text[excess:], self._dropped + excess

    def last_mention(self, detail: str) -> int | None:
        position = find_whole(normalize_line(detail), self._text)
        if position < 0:
            return None
        return self._numbers[bisect_right(self._starts, self._dropped + position) - 1]

    def tokens_after(self, number: int) -> int:
        return self._tokens - self._tokens_up_to[number]


def _all_text(message: Message) -> str:
    calls = (argument_texts(call.arguments).values() for call in message.tool_calls)
    return "\n".join([full_text(message), *chain.from_iterable(calls)])


def _used_again(
    detail: Detail, number: int, earlier: RecordedMessage, later: RecordedMessage
) -> Iterator[GeneratedProbe]:
    role = later.message.role
    # Plain words in a file or a log come back by chance.
    if detail.kind != "fact" or earlier.message.role != "tool":
        round = later.first_sent - (role == "assistant")
        yield _probe(detail, number, _all_text(earlier.message), round, role)


def _asked_later(
    detail: Detail, number: int, said: RecordedMessage, last_round: int, rng: random.Random
) -> Iterator[GeneratedProbe]:
    if detail.kind != "fact" and said.first_sent < last_round:
        round = rng.randint((said.first_sent + last_round + 1) // 2, last_round)
        yield _probe(detail, number, detail.sentence, round, None)


def _probe(
    detail: Detail, number: int, source: str, round: int, used_by: str | None
) -> GeneratedProbe:
    query = _around(detail.text, detail.sentence).replace(detail.text, _BLANK)
    return GeneratedProbe(
        detail.kind,
        f"Fill in the blank: {query}",
        (number,),
        detail.text,
        quote=_around(detail.text, source),
        round=round,
        used_by=used_by,
    )


def _around(detail: str, text: str) -> str:
    """The sentence that holds the detail, shortened around it."""
    wanted = normalize_line(detail)
    lines = (line for line in text.split("\n") if wanted in normalize_line(line))
    sentences = split_sentences(mask_secrets(next(lines, "")[:20_000]))
    found = next((one for one in sentences if find_whole(wanted, normalize_line(one)) >= 0), detail)
    match = re.search(re.escape(detail), found, re.I)
    room = max(0, _QUOTE_CHARACTERS - len(detail)) // 2
    start = max(0, match.start() - room) if match and len(found) > _QUOTE_CHARACTERS else 0
    return one_line("…" * bool(start) + found[start:], _QUOTE_CHARACTERS)


def _balanced(probes: Iterable[GeneratedProbe], rng: random.Random) -> list[GeneratedProbe]:
    """A sample in which no kind, and no one detail, crowds out the others."""
    shuffled, uses = list(probes), Counter[str]()
    rng.shuffle(shuffled)
    by_kind: dict[str, list[GeneratedProbe]] = {}
    for probe in shuffled:
        uses[probe.answer] += 1
        if uses[probe.answer] <= _MAX_USES_PER_DETAIL:
            by_kind.setdefault(probe.kind, []).append(probe)
    rows = islice(zip_longest(*by_kind.values()), _MAX_PER_KIND)
    return list(filter(None, chain.from_iterable(rows)))
