"""One run of `lab compress`: a recording, replayed at one threshold with one strategy."""

import random
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean

from hermesish.agent import Agent
from hermesish.agent.recall_step import recall_without_logging
from hermesish.config import Settings
from hermesish.context.compression.standing_instructions import (
    is_instruction,
    standing_instructions,
)
from hermesish.lab.costs import CostMeter
from hermesish.lab.playback import Playback, RecordedTools, repeatable_agent
from hermesish.lab.probes import Probe
from hermesish.lab.recording import Recording
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm import tokens
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Model
from hermesish.nlp.tokenizer import content_terms, normalize
from hermesish.schema.events import Compression, Message, ModelCall
from hermesish.store.markdown import CORE_FILES
from hermesish.tools.definition import ToolSet

MAX_CHECKPOINTS = 60
MAX_ANSWERED_PROBES = 20
_RECALLS_PER_CHECKPOINT = 8

_normalize_cached = lru_cache(maxsize=2)(normalize)


@dataclass(frozen=True)
class Experiment:
    recording: Recording
    probes: Sequence[Probe]
    settings: Settings
    window: int
    prices: str
    """The model whose list prices apply."""
    seed: int = 0
    summary_model: Model | None = None
    answer_model: Model | None = None

    def checkpoints(self) -> set[int]:
        second_half = range(len(self.recording.turns) // 2, len(self.recording.turns))
        size = min(MAX_CHECKPOINTS, len(second_half))
        return {second_half[at * (len(second_half) - 1) // max(1, size - 1)] for at in range(size)}

    def answerable_probes(self, turn: int) -> list[Probe]:
        """The probes whose evidence is all in the history when this turn's request is sent."""
        messages = self.recording.messages.items()
        sent = {number for number, said in messages if said.turn + (said.role != "user") <= turn}
        return [probe for probe in self.probes if sent.issuperset(probe.evidence)]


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
    experiment: Experiment, threshold: float, strategy: str, on_turn: Callable[[], object]
) -> Result:
    playback = Playback(experiment.window, experiment.recording.turns[0])
    settings = _with_compression(experiment.settings, threshold=threshold, strategy=strategy)
    with scratch_workspace(playback.clock) as workspace:
        for name in CORE_FILES:
            if (source := experiment.recording.workspace_path) and (source / name).is_file():
                shutil.copyfile(source / name, workspace.path / name)
        models, tools = ModelPair(playback, experiment.summary_model), RecordedTools(playback)
        async with repeatable_agent(workspace, settings, experiment.seed, models, tools) as agent:
            return await _Replay(experiment, agent, playback).play(on_turn)


class _Replay:
    def __init__(self, experiment: Experiment, agent: Agent, playback: Playback) -> None:
        self._experiment, self._agent, self._playback = experiment, agent, playback
        self._meter = CostMeter(experiment.prices)
        self._context_sizes: list[int] = []
        self._retention: list[float] = []
        self._with_recall: list[float] = []
        self._background_seconds = 0.0

    async def play(self, on_turn: Callable[[], object]) -> Result:
        agent, playback, checkpoints = self._agent, self._playback, self._experiment.checkpoints()
        for number, turn in enumerate(self._experiment.recording.turns):
            # Assume that the user pauses until a background compression has finished.
            if agent.compressor.running:
                started = time.monotonic()
                await agent.compressor.finish()
                self._background_seconds += time.monotonic() - started
            playback.load(turn)
            agent.session.speakers = turn.speakers
            await agent.send("", piped=turn.text)
            for request, reply in zip(playback.requests, turn.replies, strict=True):
                self._meter.add(request, tokens.count(reply.text), turn.time)
            self._context_sizes.append(self._meter.request_sizes[-1])
            request_text = "\n".join(sent["content"] for sent in playback.requests[-1].messages)
            if number in checkpoints and (probes := self._experiment.answerable_probes(number)):
                await self._measure_retention(probes, request_text, number)
            on_turn()
        agent.compressor.cancel()
        return self._result(request_text, await self._score_answers())

    async def _measure_retention(self, probes: Sequence[Probe], request: str, turn: int) -> None:
        """Recall's gain is estimated from a sample of the probes with missing evidence."""
        request = " ".join(request.split())
        kept = [self._retained_share(probe, request) for probe in probes]
        missing = [(probe, share) for probe, share in zip(probes, kept, strict=True) if share < 1]
        rng = random.Random(f"{self._experiment.seed} {turn}")
        # With few probes, each is sampled at many checkpoints, so a small sample is enough.
        size = _RECALLS_PER_CHECKPOINT if len(self._experiment.probes) > MAX_CHECKPOINTS else 2
        gains = []
        for probe, share in rng.sample(missing, min(size, len(missing))):
            if self._agent.settings.recall.enabled:
                found = await recall_without_logging(self._agent.session, probe.query)
                lines = (recalled.line for recalled in found.lines)
                gains.append(self._retained_share(probe, " ".join([request, *lines])) - share)
        self._retention.append(fmean(kept))
        gain = fmean(gains or [0]) * len(missing) / len(kept)
        self._with_recall.append(min(1, fmean(kept) + gain))

    def _retained_share(self, probe: Probe, request: str) -> float:
        compression = self._agent.conversation.compression
        if probe.is_answered_in(_normalize_cached(compression.summary if compression else "")):
            return 1
        texts = (self._experiment.recording.messages[number].text for number in probe.evidence)
        return fmean(" ".join(text.split()) in request for text in texts)

    async def _score_answers(self) -> tuple[float, str] | None:
        """The mean share of the expected words in the model's answers, and the model's name."""
        experiment, replayed = self._experiment, self._agent
        probes = [probe for probe in experiment.probes if content_terms(probe.answer)]
        if experiment.answer_model is None or not probes:
            return None
        settings = _with_compression(replayed.settings, strategy="mask")
        models, scores = ModelPair(experiment.answer_model), []
        size = min(MAX_ANSWERED_PROBES, len(probes))
        for probe in random.Random(experiment.seed).sample(probes, size):
            agent = Agent(
                replayed.workspace,
                settings,
                incognito=True,
                folder=replayed.folder,
                _models=models,
                _tool_set=ToolSet([]),
            )
            agent.resume(replayed.session_id)
            expected = content_terms(probe.answer)
            reply = await agent.send("", piped=probe.query)
            scores.append(len(expected & content_terms(reply)) / len(expected))
        return fmean(scores), agent.model_name

    def _result(self, last_request: str, answered: tuple[float, str] | None) -> Result:
        agent, meter, experiment = self._agent, self._meter, self._experiment
        events, settings = agent.session.log.events, agent.settings.compression
        calls = [event for event in events if isinstance(event, ModelCall)]
        compressions = [event for event in events if isinstance(event, Compression)]
        usages = [call.usage for call in calls]
        summary_cost = sum(usage.cost or 0 for usage in usages)
        carried = standing_instructions(item for item in events if isinstance(item, Message))
        instructions = list(filter(is_instruction, carried))
        waited = agent.compressor.seconds_waited
        return Result(
            threshold=settings.threshold,
            strategy=settings.strategy,
            window=experiment.window,
            turns=len(self._context_sizes),
            compressions=len(compressions),
            fallbacks=sum(event.strategy != settings.strategy for event in compressions),
            mean_context=round(fmean(meter.request_sizes)),
            peak_context=max(meter.request_sizes),
            input_tokens=sum(meter.request_sizes),
            summary_tokens=sum(usage.input_tokens + usage.output_tokens for usage in usages),
            prices=experiment.prices,
            cost=round(meter.cost + summary_cost, 6),
            cost_with_caching=round(meter.cached_cost + summary_cost, 6),
            waiting_seconds=round(waited, 2),
            compressing_seconds=round(waited + self._background_seconds, 2),
            instructions=len(instructions),
            instructions_kept=sum(instruction in last_request for instruction in instructions),
            retention=round(fmean(self._retention), 4) if self._retention else None,
            retention_with_recall=round(fmean(self._with_recall), 4) if self._retention else None,
            embeddings=agent.settings.recall.embeddings != "off",
            answer_score=round(answered[0], 4) if answered else None,
            summary_model=calls[0].model if calls else None,
            answer_model=answered[1] if answered else None,
            context_by_turn=self._context_sizes,
        )


def _with_compression(settings: Settings, **changes: object) -> Settings:
    compression = settings.compression.model_copy(update=changes)
    return settings.model_copy(update={"compression": compression})
