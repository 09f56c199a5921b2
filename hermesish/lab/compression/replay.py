"""One run of `lab compress`: a recording, replayed at one threshold with one strategy."""

import random
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from statistics import fmean

from hermesish.agent import Agent
from hermesish.agent.recall_step import RecallResult, recall_without_logging
from hermesish.config import Settings
from hermesish.context.compression.standing_instructions import standing_instructions
from hermesish.lab.compression.cost_meter import Meter
from hermesish.lab.playback import Playback, RecordedTools
from hermesish.lab.probes import Probe
from hermesish.lab.recording import Recording
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm import tokens
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Model, Request
from hermesish.nlp.tokenizer import content_terms, normalize
from hermesish.schema.events import Compression, Message, ModelCall
from hermesish.store.markdown import CORE_FILES
from hermesish.tools.definition import ToolSet

CHECKPOINTS = 60
ANSWERED = 20
RECALLED = 8
"""How many probes are put to recall at each checkpoint."""


_folded = lru_cache(maxsize=2)(normalize)


@dataclass(frozen=True)
class Experiment:
    recording: Recording
    probes: Sequence[Probe]
    settings: Settings
    window: int
    prices: str
    seed: int = 0
    core_files: Path | None = None
    """A workspace whose SOUL.md and the rest stand in for the template's."""
    summary_model: Model | None = None
    answer_model: Model | None = None

    def checkpoints(self) -> set[int]:
        second_half = range(len(self.recording.turns) // 2, len(self.recording.turns))
        size = min(CHECKPOINTS, len(second_half))
        return {second_half[at * (len(second_half) - 1) // max(1, size - 1)] for at in range(size)}

    def askable(self, turn: int) -> list[Probe]:
        """The probes whose evidence has all been said when this turn's request is sent."""
        said = self.recording.said
        return [
            probe
            for probe in self.probes
            if all(said[it].turn + said[it].in_reply <= turn for it in probe.evidence)
        ]


@dataclass(frozen=True, kw_only=True)
class Result:
    threshold: float
    strategy: str
    window: int
    turns: int
    compressions: int
    fallbacks: int
    mean_context: int
    peak_context: int
    input_tokens: int
    summary_tokens: int
    prices: str
    cost: float
    cost_with_caching: float
    waiting_seconds: float
    compressing_seconds: float
    instructions: int
    instructions_kept: int
    retention: float | None
    retention_with_recall: float | None
    embeddings: bool
    answer_score: float | None
    summary_model: str | None
    answer_model: str | None
    context_by_turn: list[int] = field(repr=False)


async def replay(
    experiment: Experiment, threshold: float, strategy: str, advance: Callable[[], object]
) -> Result:
    playback = Playback(experiment.window, experiment.recording.turns[0])
    changed = {"threshold": threshold, "strategy": strategy}
    compression = experiment.settings.compression.model_copy(update=changed)
    settings = experiment.settings.model_copy(update={"compression": compression})
    with scratch_workspace(playback.clock) as workspace:
        for name in CORE_FILES:
            if experiment.core_files and (experiment.core_files / name).is_file():
                shutil.copyfile(experiment.core_files / name, workspace.path / name)
        agent = Agent(
            workspace,
            settings,
            folder=workspace.path,
            rng=random.Random(experiment.seed),
            _models=ModelPair(playback, experiment.summary_model),
            _tool_set=RecordedTools(playback),
        )
        agent.workspace.embeddings.timeout = None  # A measurement waits, so that it repeats.
        try:
            return await _Run(experiment, agent, playback).play(advance)
        finally:
            await agent.close()


class _Run:
    def __init__(self, experiment: Experiment, agent: Agent, playback: Playback) -> None:
        self._experiment = experiment
        self._agent = agent
        self._playback = playback
        self._meter = Meter(experiment.prices)
        self._sizes: list[int] = []
        self._retention: list[float] = []
        self._with_recall: list[float] = []
        self._compressing = 0.0

    async def play(self, advance: Callable[[], object]) -> Result:
        agent, playback, checkpoints = self._agent, self._playback, self._experiment.checkpoints()
        for number, turn in enumerate(self._experiment.recording.turns):
            # The user is taken to pause for as long as a background compression lasts.
            if agent.compressor.running:
                began = time.monotonic()
                await agent.compressor.finish()
                self._compressing += time.monotonic() - began
            playback.load(turn)
            agent.session.speakers = turn.speakers
            await agent.send("", piped=turn.text)
            for request, reply in zip(playback.requests, turn.replies, strict=True):
                self._meter.add(request, tokens.count(reply.text), turn.time)
            self._sizes.append(self._meter.sizes[-1])
            if number in checkpoints and (probes := self._experiment.askable(number)):
                await self._measure(probes, _text(playback.requests[-1]), number)
            advance()
        agent.compressor.cancel()
        return self._result(_text(playback.requests[-1]), await self._answer())

    async def _measure(self, probes: Sequence[Probe], request: str, turn: int) -> None:
        """Recall's gain is measured on a sample of the probes that the request falls short of."""
        request = " ".join(request.split())
        kept = [self._retained(probe, request) for probe in probes]
        short = [(probe, share) for probe, share in zip(probes, kept, strict=True) if share < 1]
        draw = random.Random(f"{self._experiment.seed} {turn}")
        # A few probes come round again and again over the checkpoints, so fewer draws will do.
        size = RECALLED if len(self._experiment.probes) > CHECKPOINTS else 2
        gains = []
        for probe, share in draw.sample(short, min(size, len(short))):
            found = RecallResult()
            if self._agent.settings.recall.enabled:
                found = await recall_without_logging(self._agent.session, probe.query)
            lines = (it.line for it in found.lines)
            gains.append(self._retained(probe, " ".join([request, *lines])) - share)
        self._retention.append(fmean(kept))
        self._with_recall.append(min(1, fmean(kept) + fmean(gains or [0]) * len(short) / len(kept)))

    def _retained(self, probe: Probe, request: str) -> float:
        said, compression = self._experiment.recording.said, self._agent.conversation.compression
        return probe.is_answered_in(_folded(compression.summary if compression else "")) or fmean(
            " ".join(said[it].text.split()) in request for it in probe.evidence
        )

    async def _answer(self) -> tuple[float, str] | None:
        """The share of each answer's words in the model's reply. It has no tools to look with."""
        experiment, played = self._experiment, self._agent
        probes = [probe for probe in experiment.probes if content_terms(probe.answer)]
        if experiment.answer_model is None or not probes:
            return None
        off = played.settings.compression.model_copy(update={"strategy": "mask"})
        settings = played.settings.model_copy(update={"compression": off})
        models, scores = ModelPair(experiment.answer_model), []
        for probe in random.Random(experiment.seed).sample(probes, min(ANSWERED, len(probes))):
            agent = Agent(
                played.workspace,
                settings,
                incognito=True,
                folder=played.folder,
                _models=models,
                _tool_set=ToolSet([]),
            )
            agent.resume(played.session_id)
            wanted = content_terms(probe.answer)
            reply = await agent.send("", piped=probe.query)
            scores.append(len(wanted & content_terms(reply)) / len(wanted))
        return fmean(scores), agent.model_name

    def _result(self, last_request: str, answered: tuple[float, str] | None) -> Result:
        agent, meter, experiment = self._agent, self._meter, self._experiment
        events, settings = agent.session.log.events, agent.settings.compression
        calls = [event for event in events if isinstance(event, ModelCall)]
        compressions = [event for event in events if isinstance(event, Compression)]
        summary_cost = sum(call.usage.cost or 0 for call in calls)
        rules = standing_instructions(it for it in events if isinstance(it, Message))
        return Result(
            threshold=settings.threshold,
            strategy=settings.strategy,
            window=experiment.window,
            turns=len(self._sizes),
            compressions=len(compressions),
            fallbacks=sum(it.strategy != settings.strategy for it in compressions),
            mean_context=round(fmean(meter.sizes)),
            peak_context=max(meter.sizes),
            input_tokens=sum(meter.sizes),
            summary_tokens=sum(it.usage.input_tokens + it.usage.output_tokens for it in calls),
            prices=experiment.prices,
            cost=round(meter.cost + summary_cost, 6),
            cost_with_caching=round(meter.cached_cost + summary_cost, 6),
            waiting_seconds=round(agent.compressor.seconds_waited, 2),
            compressing_seconds=round(agent.compressor.seconds_waited + self._compressing, 2),
            instructions=len(rules),
            instructions_kept=sum(rule in last_request for rule in rules),
            retention=round(fmean(self._retention), 4) if self._retention else None,
            retention_with_recall=round(fmean(self._with_recall), 4) if self._retention else None,
            embeddings=agent.settings.recall.embeddings != "off",
            answer_score=round(answered[0], 4) if answered else None,
            summary_model=calls[0].model if calls else None,
            answer_model=answered[1] if answered else None,
            context_by_turn=self._sizes,
        )


def _text(request: Request) -> str:
    return "\n".join(message["content"] for message in request.messages)
