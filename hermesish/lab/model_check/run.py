"""Runs one job through the real agent, in a scratch workspace and a scratch folder."""

import json
import time
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hermesish.agent import Agent
from hermesish.config import ModelSettings, Settings
from hermesish.consolidation.budgeted_model import BudgetedModel, UnusableAnswer
from hermesish.consolidation.extractor import Extractor
from hermesish.consolidation.note_review import review_notes
from hermesish.consolidation.skill_writing import Task, write_skill
from hermesish.context.compression.model_summary import Summariser
from hermesish.errors import HermesishError
from hermesish.lab.model_check.jobs import Area, Job
from hermesish.lab.scratch import scratch_workspace
from hermesish.llm.calls import usage_with_cost
from hermesish.llm.errors import ModelError
from hermesish.llm.model_pair import ModelPair
from hermesish.llm.types import Model, ModelInfo, Reply, Reporter, Request
from hermesish.schema.events import Message, ToolCall, Usage
from hermesish.text import pluralize
from hermesish.tools.approval import ApprovalAnswer, ApprovalRequest
from hermesish.tools.definition import ERROR_PREFIX

_TODAY = datetime(2026, 9, 14, 9, tzinfo=UTC)
_SUMMARY_TOKENS = 300
_ROLES: tuple[Literal["user", "assistant"], ...] = ("user", "assistant")
# The user's own rules, servers and presets are not used, so that results are comparable.
_SETTINGS = {"tools": {"max_rounds": 6}, "memory": {"extract": False}}


class Result(Struct, frozen=True, kw_only=True):
    job: str
    language: str
    area: Area
    model: str
    passed: bool
    problem: str | None
    seconds: float
    input_tokens: int
    output_tokens: int
    cost: float | None
    output: str
    tool_calls: list[str]


class MeteredModel:
    """Records a job's token usage, and allows background work even for a very small model."""

    def __init__(self, model: Model) -> None:
        self.usages: list[Usage] = []
        self._model = model

    async def prepare(self, report: Reporter) -> ModelInfo:
        return replace(await self._model.prepare(report), can_summarise=True, caches_prompt=False)

    async def complete(self, request: Request, report: Reporter) -> Reply:
        reply = await self._model.complete(request, report)
        self.usages.append(usage_with_cost(await self.prepare(report), request, reply))
        return reply

    async def close(self) -> None:
        """The model stays open for the next job."""


async def run_job(job: Job, model: Model, model_settings: ModelSettings) -> Result:
    """Raises ModelError if the provider failed, since that is not the model's fault."""
    metered, started = MeteredModel(model), time.monotonic()
    recall = {"enabled": job.recall, "embeddings": "off"}
    settings = Settings().model_copy(update=_SETTINGS | {"model": model_settings, "recall": recall})
    with scratch_workspace(lambda: _TODAY) as workspace, TemporaryDirectory() as folder:
        async with Agent(
            workspace,
            settings,
            folder=Path(folder),
            approve=_approve_own_files,
            rng=Random(0),
            _models=ModelPair(metered),
        ) as agent:
            info = await agent.models.prepare(lambda _: None)
            _set_up(job, agent)
            try:
                output = await _perform(job, agent, BudgetedModel(workspace, metered, info))
                problem = _find_problem(job, agent, output)
            except ModelError:
                raise
            except HermesishError as error:
                output, problem = "", str(error)
            new = agent.conversation.messages[len(job.chat) + 2 * len(job.commands) :]
    return Result(
        job=job.name,
        language=job.language,
        area=job.area,
        model=info.name,
        passed=problem is None,
        problem=problem,
        seconds=round(time.monotonic() - started, 1),
        input_tokens=sum(usage.input_tokens for usage in metered.usages),
        output_tokens=sum(usage.output_tokens for usage in metered.usages),
        cost=total_cost([usage.cost for usage in metered.usages]),
        output=output,
        tool_calls=[f"{call.name} {call.arguments}" for sent in new for call in sent.tool_calls],
    )


def total_cost(costs: list[float | None]) -> float | None:
    return None if None in costs else round(sum(filter(None, costs)), 6)


async def _approve_own_files(request: ApprovalRequest) -> ApprovalAnswer:
    """A model under test may run no command, and write nothing outside its scratch folders."""
    is_inside = not Path(request.subject).is_absolute()
    if request.tool == "memory" or (request.tool in ("write_file", "edit_file") and is_inside):
        return ApprovalAnswer("once")
    reason = "Use read_file, edit_file and write_file, with paths in this folder."
    return ApprovalAnswer("no", reason)


def _set_up(job: Job, agent: Agent) -> None:
    workspace = agent.workspace
    if job.user_file:
        (workspace.path / "USER.md").write_text(job.user_file, encoding="utf-8")
    for name, text in job.files.items():
        (agent.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (agent.folder / name).write_text(text, encoding="utf-8")
    for text in job.memories:
        workspace.remember(text)
    for number, texts in enumerate(job.past):
        moment = _TODAY - timedelta(weeks=len(job.past) - number)
        for role, text in zip(cycle(_ROLES), texts):
            workspace.record(f"week {number}", role, text, time=moment)
    messages = [Message(role=role, text=text) for role, text in zip(cycle(_ROLES), job.chat)]
    commands = []
    for number, (command, output) in enumerate(job.commands):
        call = ToolCall(f"call_{number}", "shell", json.dumps({"command": command}))
        commands.append(Message(role="assistant", text="", tool_calls=(call,)))
        commands.append(Message(role="tool", text=output, name=call.name, tool_call_id=call.id))
    for message in [*messages[:1], *commands, *messages[1:]]:
        agent.session.record(message)


def _find_problem(job: Job, agent: Agent, output: str) -> str | None:
    results = [message for message in agent.conversation.messages if message.role == "tool"]
    succeeded = {result.name for result in results if not result.text.startswith(ERROR_PREFIX)}
    if job.expect_tool == "none" and results:
        return f"made {pluralize(len(results), 'needless tool call')}"
    if job.expect_tool not in (None, "none", *succeeded):
        return f"made no {job.expect_tool} call that worked"
    for name, expected in job.expect_files.items():
        path = agent.folder / name
        if not path.is_file() or path.read_text(encoding="utf-8").strip() != expected.strip():
            return f"{name} is not as was asked"
    if problem := job.expect_notes.problem_in(_notes(agent)):
        return f"USER.md or MEMORY.md {problem}"
    return job.expect.problem_in(output)


def _notes(agent: Agent) -> str:
    paths = (agent.workspace.path / name for name in ("USER.md", "MEMORY.md"))
    return "\n".join(map(agent.workspace.files.read, paths))


async def _perform(job: Job, agent: Agent, background: BudgetedModel) -> str:
    """Do the job's task, and return the text to check."""
    workspace, messages, info = agent.workspace, agent.conversation.messages, background.info
    match job.task:
        case "reply":
            if job.area == "tools" and not info.tools:
                raise UnusableAnswer("it does not support tools")
            if job.compress:
                await agent.compress()
            return await agent.send(job.say)
        case "extract":
            await Extractor(background).run(agent.session_id)
            return "\n".join(f"{item.namespace}: {item.text}" for item in workspace.memories())
        case "review":
            await review_notes(background, messages, workspace.long_term.erase_count)
            return _notes(agent)
        case "skill":
            await write_skill(background, Task(messages), workspace.long_term.erase_count)
            return "\n".join(skill.body for skill in workspace.skills.all().values())
        case "summarise":
            summariser = Summariser(background.model, info, lambda _: None, with_notes=True)
            return (await summariser.summarise("", messages, _SUMMARY_TOKENS))[0]
