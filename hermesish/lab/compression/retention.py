"""Measures, during a replay, how much of what the probes ask for is in the request."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from statistics import fmean

from hermesish.agent.recall_step import recall_without_logging
from hermesish.agent.session import Session
from hermesish.context.request import build_request
from hermesish.lab.compression.details import argument_texts
from hermesish.lab.compression.experiment import Experiment, LostProbe
from hermesish.lab.compression.generated_probes import GeneratedProbe
from hermesish.lab.probes import Probe
from hermesish.lab.recording import Recording
from hermesish.llm.types import Request
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import mask_secrets, one_line

MAX_CHECKPOINTS = 60

_RECALLS_PER_CHECKPOINT = 8
_QUOTE_CHARACTERS = 300

# Consecutive requests share nearly all their texts.
_normalized = lru_cache(maxsize=2048)(normalize_line)


def request_texts(request: Request) -> Iterator[str]:
    for message in request.messages:
        yield message["content"] or ""
        for call in message.get("tool_calls", ()):
            yield from argument_texts(call["function"]["arguments"]).values()


class RetentionMeter:
    def __init__(self, experiment: Experiment, session: Session) -> None:
        self._experiment, self._session = experiment, session
        self._recording = experiment.recording
        self._shares: list[float] = []
        self._shares_with_recall: list[float] = []
        self._by_kind: dict[str, list[float]] = defaultdict(list)
        self.lost: list[LostProbe] = []

    @property
    def retention(self) -> float | None:
        return _mean(self._shares)

    @property
    def with_recall(self) -> float | None:
        return _mean(self._shares_with_recall)

    @property
    def by_kind(self) -> dict[str, float]:
        return {kind: round(fmean(shares), 4) for kind, shares in sorted(self._by_kind.items())}

    async def before_reply(self, round: int) -> None:
        """The session's next request is that of this round."""

    async def after_reply(self, round: int, request: Request) -> None: ...

    async def _recalled_lines(self, query: str) -> list[str]:
        if not self._session.settings.recall.enabled:
            return []
        return [hit.line for hit in (await recall_without_logging(self._session, query)).lines]

    def _lost(self, probe: Probe, quote: str, round: int, recalled: bool | None) -> LostProbe:
        said = min(self._recording.messages[number].turn for number in probe.evidence)
        turns = said + 1, self._recording.rounds[round].turn + 1
        query, answer = mask_secrets(probe.query), mask_secrets(probe.answer)
        return LostProbe(probe.kind, query, probe.evidence, answer, quote, *turns, recalled)


class QuestionMeter(RetentionMeter):
    """For given probes: every one whose evidence has been said is asked at each checkpoint."""

    def __init__(self, experiment: Experiment, session: Session) -> None:
        super().__init__(experiment, session)
        self._checkpoints = _checkpoints(self._recording)
        self._texts = {
            number: " ".join(self._recording.messages[number].message.text.split())
            for probe in experiment.probes
            for number in probe.evidence
        }

    async def after_reply(self, round: int, request: Request) -> None:
        """Recall's gain is estimated from a sample of the probes with missing evidence."""
        if round not in self._checkpoints or not (probes := self._answerable(round)):
            return
        sent = " ".join(" ".join(request_texts(request)).split())
        absent = {number for number, text in self._texts.items() if text not in sent}
        kept = [self._share(probe, absent) for probe in probes]
        missing = [(probe, share) for probe, share in zip(probes, kept, strict=True) if share < 1]
        rng = random.Random(f"{self._experiment.seed} {round}")
        # With few probes, each is sampled at many checkpoints, so a small sample is enough.
        size = _RECALLS_PER_CHECKPOINT if len(self._experiment.probes) > MAX_CHECKPOINTS else 2
        gains, recalled = [], {}
        for probe, share in rng.sample(missing, min(size, len(missing))):
            lines = " ".join(await self._recalled_lines(probe.query))
            still_absent = {n for n in absent & set(probe.evidence) if self._texts[n] not in lines}
            gains.append(self._share(probe, still_absent) - share)
            recalled[probe] = not still_absent
        self._shares.append(fmean(kept))
        gain = fmean(gains or [0]) * len(missing) / len(kept)
        self._shares_with_recall.append(min(1, fmean(kept) + gain))
        if round == max(self._checkpoints):
            self.lost = [
                self._lost(probe, self._quote(probe, absent), round, recalled.get(probe))
                for probe, _ in missing
            ]

    def _answerable(self, round: int) -> list[Probe]:
        messages = self._recording.messages
        probes = self._experiment.probes
        return [one for one in probes if all(messages[n].first_sent <= round for n in one.evidence)]

    def _share(self, probe: Probe, absent: set[int]) -> float:
        compression = self._session.conversation.compression
        if compression and probe.is_answered_in(_normalized(compression.summary)):
            return 1
        return fmean(number not in absent for number in probe.evidence)

    def _quote(self, probe: Probe, absent: set[int]) -> str:
        text = next(self._texts[number] for number in probe.evidence if number in absent)
        return one_line(mask_secrets(text), _QUOTE_CHARACTERS)


class DetailMeter(RetentionMeter):
    """For generated probes: each detail is looked for once, in the request that needed it."""

    def __init__(self, experiment: Experiment, session: Session) -> None:
        super().__init__(experiment, session)
        self._due: dict[int, list[GeneratedProbe]] = defaultdict(list)
        for probe in experiment.probes:
            if isinstance(probe, GeneratedProbe):
                self._due[probe.round].append(probe)

    async def before_reply(self, round: int) -> None:
        if not (probes := self._due.get(round)):
            return
        conversation = self._session.conversation
        view = copy(conversation)
        view.recalls = {}
        texts = list(request_texts(build_request(view, self._session.blobs.get).request))
        recalls = (conversation.sent_recall(message.id) for message in conversation.in_context())
        shown = [hit.line for recall in recalls if recall for hit in recall.hits]
        for probe in probes:
            # The user's mention of a name does not bring back what was said about it.
            kept = _holds(texts[:-1] if probe.used_by == "user" else texts, probe)
            recalled = kept or _holds(shown, probe)
            if not (recalled or probe.used_by):
                recalled = _holds(await self._recalled_lines(probe.query), probe)
            self._shares.append(kept)
            self._by_kind[probe.kind].append(kept)
            self._shares_with_recall.append(recalled)
            if not kept:
                self.lost.append(self._lost(probe, probe.quote, round, recalled))


def retention_meter(experiment: Experiment, session: Session) -> RetentionMeter:
    is_generated = all(isinstance(probe, GeneratedProbe) for probe in experiment.probes)
    return (DetailMeter if is_generated else QuestionMeter)(experiment, session)


def _checkpoints(recording: Recording) -> set[int]:
    """The last rounds of turns spread over the second half; in a single turn, of its rounds."""
    last_rounds = list({one.turn: index for index, one in enumerate(recording.rounds)}.values())
    rounds = last_rounds if recording.turns > 1 else list(range(len(recording.rounds)))
    second_half = rounds[len(rounds) // 2 :]
    size = min(MAX_CHECKPOINTS, len(second_half))
    return {second_half[at * (len(second_half) - 1) // max(1, size - 1)] for at in range(size)}


def _holds(texts: Iterable[str], probe: Probe) -> bool:
    return probe.is_answered_in("\n".join(map(_normalized, texts)))


def _mean(shares: Sequence[float]) -> float | None:
    return round(fmean(shares), 4) if shares else None
