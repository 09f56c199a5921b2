"""One run of `lab compress`: a recording, replayed at one threshold with one strategy.

It takes a turn's steps in a turn's order, with the assistant's own recall, compressor and request
builder. Replies and the results of tools come from the recording, so nothing is run.
"""

import random
import shutil
import time
from collections.abc import Callable
from statistics import fmean

from hermesish.agent import Agent
from hermesish.agent.earlier_fixes import recall_fixes
from hermesish.agent.recall_feedback import record_implicit_feedback
from hermesish.agent.recall_step import recall_for_message
from hermesish.agent.window_fitting import fit_to_window
from hermesish.config import Settings
from hermesish.context.compression.standing_instructions import (
    is_instruction,
    standing_instructions,
)
from hermesish.context.request import full_text
from hermesish.context.transcript import transcript_entries
from hermesish.errors import HermesishError
from hermesish.lab.compression.experiment import Experiment, Result
from hermesish.lab.compression.retention import request_texts, retention_meter
from hermesish.lab.costs import CostMeter
from hermesish.lab.playback import Playback, repeatable_agent
from hermesish.lab.recording import Round
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm import tokens
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Request
from hermesish.nlp.tokenizer import content_terms
from hermesish.schema.events import Compression, Message, ModelCall
from hermesish.store.markdown import CORE_FILES
from hermesish.store.work.steps import step_of
from hermesish.text import mask_secrets
from hermesish.tools.definition import ToolSet
from hermesish.tools.registry import BUILTIN_TOOLS

MAX_ANSWERED_PROBES = 20


async def replay(
    experiment: Experiment, threshold: float, strategy: str, on_request: Callable[[], object]
) -> Result:
    playback = Playback(experiment.window, experiment.recording.rounds[0].time)
    settings = _with_compression(experiment.settings, threshold=threshold, strategy=strategy)
    with scratch_workspace(playback.clock) as workspace:
        for name in CORE_FILES:
            if (source := experiment.recording.workspace_path) and (source / name).is_file():
                shutil.copyfile(source / name, workspace.path / name)
        models = ModelPair(playback, experiment.summary_model)
        tools = ToolSet([tool for tool in BUILTIN_TOOLS if tool.is_enabled(settings)])
        async with repeatable_agent(workspace, settings, experiment.seed, models, tools) as agent:
            return await _Replay(experiment, agent, playback).play(on_request)


class _Replay:
    def __init__(self, experiment: Experiment, agent: Agent, playback: Playback) -> None:
        self._experiment, self._agent, self._playback = experiment, agent, playback
        self._session, self._compressor = agent.session, agent.compressor
        self._costs = CostMeter(experiment.prices)
        self._retention = retention_meter(experiment, agent.session)
        self._request = Request([])
        self._context_by_turn: dict[int, int] = {}
        self._instructions_kept: list[bool] = []
        self._waits = 0
        self._background_seconds = self._late_seconds = 0.0
        ids = random.Random(experiment.seed)
        self._session.log.make_id = lambda: ids.randbytes(6).hex()

    async def play(self, on_request: Callable[[], object]) -> Result:
        error = None
        await self._agent.models.prepare(self._session.emit)
        try:
            for number, current in enumerate(self._experiment.recording.rounds):
                await self._play_round(number, current)
                on_request()
        except HermesishError as failure:  # Such as a full context, with the strategy `off`.
            if not self._context_by_turn:
                raise
            error = f"It stopped in turn {current.turn + 1}. {failure}"
        self._compressor.cancel()
        self._count_instructions()
        return self._result(error, None if error else await self._score_answers())

    async def _play_round(self, number: int, current: Round) -> None:
        session, compressor = self._session, self._compressor
        if current.starts_empty and number:
            self._count_instructions()
            self._agent.clear()
        await self._finish_compression(current)
        if current.added and current.added[0].role == "user":
            compressor.after_turn()
            await self._finish_compression(current)
        # From here a finished compression is applied only when asked for, so that runs repeat.
        compressor.in_turn = True
        self._playback.time = current.time
        for message in current.added:
            await self._add(message)
        session.refresh_context(self._playback.info)
        waited = compressor.seconds_waited
        self._request = (await fit_to_window(session, compressor)).request
        self._waits += compressor.seconds_waited > waited
        await self._retention.before_reply(number)
        reply = session.record(current.reply)
        written = [reply.text, *(call.arguments for call in reply.tool_calls)]
        self._costs.add(self._request, sum(map(tokens.count, written)), current.time)
        self._context_by_turn[current.turn] = self._costs.request_sizes[-1]
        self._agent.index_refresher.wake()
        await self._retention.after_reply(number, self._request)

    async def _add(self, message: Message) -> None:
        session = self._session
        if message.role == "user":
            record_implicit_feedback(session, message.text)
            message = session.record(message)
            session.refresh_context(self._playback.info)
            await recall_for_message(session, message)
            return
        reply, message = session.conversation.last("assistant"), session.record(message)
        for call in reply.tool_calls if reply else ():
            if call.id == message.tool_call_id:
                await recall_fixes(session, step_of(call, message))

    async def _finish_compression(self, coming: Round) -> None:
        """It has the recorded pause to finish in. Past that, a turn waits at the safeguard."""
        if not self._compressor.running:
            return
        layout = self._session.layout()
        size = layout.total_tokens + sum(tokens.count(full_text(one)) for one in coming.added)
        is_needed = size >= self._session.budget(layout).safeguard
        started = time.monotonic()
        await self._compressor.finish()
        self._background_seconds += (seconds := time.monotonic() - started)
        # Imported messages may all have one time, but no reply comes at once.
        pause = max(1, (coming.time - self._playback.time).total_seconds())
        if is_needed and seconds > pause:
            self._waits += 1
            self._late_seconds += seconds - pause

    def _count_instructions(self) -> None:
        """Those of the session that ends here."""
        conversation = self._session.conversation
        cuts = (cut for cut in conversation.boundaries if not isinstance(cut.event, Compression))
        said = conversation.messages[max((cut.start for cut in cuts), default=0) :]
        sent = "\n".join(request_texts(self._request))
        instructions = filter(is_instruction, standing_instructions(said))
        self._instructions_kept += [instruction in sent for instruction in instructions]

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

    def _result(self, error: str | None, answered: tuple[float, str] | None) -> Result:
        costs, retention, experiment = self._costs, self._retention, self._experiment
        events, settings = self._session.log.events, self._agent.settings
        calls = [event for event in events if isinstance(event, ModelCall)]
        compressions = [event for event in events if isinstance(event, Compression)]
        usages = [call.usage for call in calls]
        summary_cost = sum(usage.cost or 0 for usage in usages)
        shown = "".join(entry.detail for entry in transcript_entries(compressions[-1:]))
        waited = self._compressor.seconds_waited
        return Result(
            threshold=settings.compression.threshold,
            strategy=settings.compression.strategy,
            window=experiment.window,
            turns=len(self._context_by_turn),
            compressions=len(compressions),
            fallbacks=sum(one.strategy != settings.compression.strategy for one in compressions),
            mean_context=round(fmean(costs.request_sizes)),
            peak_context=max(costs.request_sizes),
            input_tokens=sum(costs.request_sizes),
            summary_tokens=sum(usage.input_tokens + usage.output_tokens for usage in usages),
            prices=experiment.prices,
            cost=round(costs.cost + summary_cost, 6),
            cost_with_caching=round(costs.cached_cost + summary_cost, 6),
            waits=self._waits,
            waiting_seconds=round(waited + self._late_seconds, 2),
            compressing_seconds=round(waited + self._background_seconds, 2),
            instructions=len(self._instructions_kept),
            instructions_kept=sum(self._instructions_kept),
            retention=retention.retention,
            retention_with_recall=retention.with_recall,
            retention_by_kind=retention.by_kind,
            embeddings=settings.recall.embeddings != "off",
            answer_score=round(answered[0], 4) if answered else None,
            summary_model=calls[0].model if calls else None,
            answer_model=answered[1] if answered else None,
            error=error,
            context_by_turn=list(self._context_by_turn.values()),
            context_by_request=costs.request_sizes,
            lost=retention.lost,
            compressed_text=mask_secrets(shown),
        )


def _with_compression(settings: Settings, **changes: object) -> Settings:
    compression = settings.compression.model_copy(update=changes)
    return settings.model_copy(update={"compression": compression})
