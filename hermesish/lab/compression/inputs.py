"""Turns the arguments of `lab compress` into the inputs of an experiment."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hermesish import paths, plugins
from hermesish.config.checks import parse_share
from hermesish.config.schema import Settings
from hermesish.context.budget import TokenAllowance
from hermesish.context.compression.model_summary import MAX_SUMMARY_TOKENS
from hermesish.context.compression.strategies import STRATEGIES
from hermesish.context.request import full_text
from hermesish.errors import UsageError
from hermesish.lab.compression.experiment import Experiment
from hermesish.lab.compression.generated_probes import generate_probes
from hermesish.lab.compression.replay import MAX_ANSWERED_PROBES
from hermesish.lab.costs import estimate
from hermesish.lab.options import LANGUAGES, check_language, parse_choices, split_list
from hermesish.lab.probes import Probe, read_probes
from hermesish.lab.recording import SAMPLES, Recording, from_file, from_sessions
from hermesish.llm import tokens
from hermesish.llm.builtin import catalog
from hermesish.text import pluralize
from hermesish.workspace import Workspace

DEFAULT_WINDOW = 8192
# The samples are short, and in a larger window they would hardly be compressed.
SAMPLE_WINDOW = 4096

_PROMPT_TOKENS, _ANSWER_TOKENS = 400, 200


def load_recording(
    source: str | None, last: int | None, language: str, open_workspace: Callable[[], Workspace]
) -> Recording:
    if last:
        if source not in (None, "last"):
            raise UsageError(f"Give either {source} or --last, not both.")
        workspace = open_workspace()
        return _from_workspace(workspace, _latest_sessions(workspace, last)[::-1])
    if source is None:
        title = f"The bundled {LANGUAGES[check_language(language)]} sample (model-written)"
        recording = from_file(SAMPLES / f"{language}.chat.jsonl", title)
        recording.probe_file = SAMPLES / f"{language}.probes.jsonl"
        return recording
    if (path := Path(source).expanduser()).is_file():
        return from_file(path)
    if path.suffix or path.name != source or path.is_dir():
        shown = paths.for_display(path)
        raise UsageError(f"There is no file {shown}. Give a chat file or a session id.")
    workspace = open_workspace()
    if source == "last":
        source = workspace.last_chat() or _latest_sessions(workspace, 1)[0]
    return _from_workspace(workspace, [workspace.logs.resolve(source)])


def _latest_sessions(workspace: Workspace, size: int) -> list[str]:
    if sessions := workspace.sessions():
        return [session.id for session in sessions[:size]]
    raise UsageError("There are no sessions yet. `hermesish lab compress` alone uses a sample.")


def _from_workspace(workspace: Workspace, sessions: Sequence[str]) -> Recording:
    title = f"The last {pluralize(len(sessions), 'session')}"
    title = title if sessions[1:] else f"Session {sessions[0]}"
    recording = from_sessions(title, map(workspace.logs.read, sessions))
    recording.workspace_path = workspace.path
    return recording


def load_probes(path: Path | None, recording: Recording, window: int, seed: int) -> Sequence[Probe]:
    if path is None:
        return generate_probes(recording, window, seed)
    probes = read_probes(path, set(recording.messages))
    if questions := [probe for probe in probes if probe.kind == "question" and probe.evidence]:
        return questions
    raise UsageError(f"{path} has no probe of the kind `question` with evidence.")


def parse_thresholds(text: str) -> list[float]:
    try:
        return list(dict.fromkeys(map(parse_share, split_list(text))))
    except ValueError as error:
        raise UsageError(f"Each of --thresholds {error}.") from error


def parse_strategies(text: str | None, settings: Settings, recording: Recording) -> list[str]:
    if text is None:
        has_tool_output = any(said.message.role == "tool" for said in recording.messages.values())
        names = ["extractive", "truncate", *(["mask"] if has_tool_output else [])]
        return ["summary", *names] if _has_summary_model(settings) else names
    problems = plugins.problems()  # This also loads the plugins' strategies.
    names = parse_choices("--strategies", text, STRATEGIES, problems)
    if "summary" in names and not (settings.model_chosen or settings.summary_model):
        raise UsageError(
            "The summary strategy needs a model. Choose one with -m or in config.toml."
        )
    return names


def _has_summary_model(settings: Settings) -> bool:
    model = settings.summary_model or settings.model
    if model.provider != "builtin":
        return True
    entry = catalog.fallback_chain(catalog.fallback_for(model.name))[0]
    return settings.model_chosen and entry.info.can_summarise and entry.path.exists()


def cost_estimates(experiment: Experiment, runs: Sequence[tuple[str, float]]) -> list[str | None]:
    """For the real model calls that these (strategy, threshold) runs will make."""
    settings, estimates = experiment.settings, []
    if thresholds := [threshold for strategy, threshold in runs if strategy == "summary"]:
        messages = [said.message for said in experiment.recording.messages.values()]
        arguments = (call.arguments for message in messages for call in message.tool_calls)
        size = sum(tokens.count(text) + 4 for text in [*map(full_text, messages), *arguments])
        sent = written = 0
        for threshold in thresholds:
            budget = max(500, int(experiment.window * threshold))
            summary = min(MAX_SUMMARY_TOKENS, TokenAllowance.within(budget).summary)
            calls = 2 * size // budget + 1
            sent += size + calls * (summary + _PROMPT_TOKENS)
            written += calls * summary
        model = settings.summary_model or settings.model
        estimates.append(estimate("Summaries", model, sent, written))
    if experiment.answer_model:
        questions = min(MAX_ANSWERED_PROBES, len(experiment.probes))
        sent = int(questions * experiment.window * sum(threshold for _, threshold in runs))
        written = questions * len(runs) * _ANSWER_TOKENS
        estimates.append(estimate("Answers", settings.model, sent, written))
    return estimates
