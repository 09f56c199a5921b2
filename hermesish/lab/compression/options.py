"""From what the user asked `lab compress` for, to an experiment."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hermesish import paths, plugins
from hermesish.config import Settings, parse_share
from hermesish.context.compression.strategies import STRATEGIES
from hermesish.errors import UsageError, did_you_mean
from hermesish.lab import recording as recordings
from hermesish.lab.probes import Probe, draw_probes, read_probes
from hermesish.lab.recording import SAMPLES, Recording
from hermesish.llm import model_table
from hermesish.llm.builtin import catalog
from hermesish.retrieval.embeddings.manager import model_in_use
from hermesish.workspace import Workspace

DEFAULT_PRICES = "anthropic/claude-sonnet-5-5"
DEFAULT_WINDOW = 8192
# The samples are short, and in a larger window they would hardly be compressed.
SAMPLE_WINDOW = 4096

_LANGUAGES = {"en": "English", "ja": "Japanese"}


@dataclass(frozen=True)
class Material:
    recording: Recording
    probes: list[Probe]
    window: int
    core_files: Path | None = None


def material(
    source: str | None,
    probe_file: Path | None,
    language: str,
    seed: int,
    open_workspace: Callable[[], Workspace],
) -> Material:
    window, core_files = DEFAULT_WINDOW, None
    if source is None:
        if language not in _LANGUAGES:
            raise UsageError(f"--lang should be {' or '.join(_LANGUAGES)}.")
        title = f"The bundled {_LANGUAGES[language]} sample (model-written)"
        recording = recordings.from_file(SAMPLES / f"{language}.chat.jsonl", title)
        probe_file, window = probe_file or SAMPLES / f"{language}.probes.jsonl", SAMPLE_WINDOW
    elif (path := Path(source).expanduser()).is_file():
        recording = recordings.from_file(path)
    elif path.suffix or path.name != source or path.is_dir():
        raise UsageError(
            f"There is no file {paths.for_display(path)}. Give a chat file or a session id."
        )
    else:
        workspace = open_workspace()
        latest = [it.id for it in workspace.sessions()[:1]] if source == "last" else []
        session = workspace.logs.resolve(latest[0] if latest else source)
        recording = recordings.from_events(f"Session {session}", workspace.logs.read(session))
        core_files = workspace.path
    if probe_file is None:
        return Material(recording, draw_probes(recording, seed), window, core_files)
    probes = read_probes(probe_file, set(recording.said))
    questions = [probe for probe in probes if probe.kind == "question" and probe.evidence]
    if not questions:
        raise UsageError(f"{probe_file} has no probe of the kind `question` with evidence.")
    return Material(recording, questions, window, core_files)


def _items(listed: str) -> list[str]:
    return [item.strip().lower() for item in listed.split(",") if item.strip()]


def thresholds(listed: str) -> list[float]:
    try:
        return list(dict.fromkeys(map(parse_share, _items(listed) or [""])))
    except ValueError as error:
        raise UsageError(f"Each of --thresholds {error}.") from error


def strategies(listed: str | None, settings: Settings, recording: Recording) -> list[str]:
    if listed is None:
        usual = ["extractive", "truncate", *(["mask"] if recording.has_tool_output else [])]
        return ["summary", *usual] if _summary_model_at_hand(settings) else usual
    names = list(dict.fromkeys(_items(listed) or [""]))
    problems = plugins.problems()
    for name in names:
        if name not in STRATEGIES:
            hint = " ".join([did_you_mean(name, STRATEGIES), *problems])
            raise UsageError(f"--strategies takes {', '.join(STRATEGIES)}, not “{name}”.{hint}")
    if "summary" in names and not (settings.model_chosen or settings.summary_model):
        raise UsageError(
            "The summary strategy needs a model. Choose one with -m or in config.toml."
        )
    return names


def _summary_model_at_hand(settings: Settings) -> bool:
    model = settings.summary_model or settings.model
    if model.provider != "builtin":
        return True
    entry = catalog.fallback_chain(catalog.fallback_for(model.name))[0]
    return settings.model_chosen and entry.can_summarise and entry.path.exists()


def prices(named: str | None, settings: Settings) -> str:
    def is_priced(name: str) -> bool:
        return bool(model_table.table_row(name).get("input_cost_per_token"))

    if named and not is_priced(named):
        raise UsageError(
            f"No prices are known for {named}.{did_you_mean(named, model_table.model_names())}"
        )
    return named or (settings.model.name if is_priced(settings.model.name) else DEFAULT_PRICES)


def without_paid_embeddings(settings: Settings) -> Settings:
    """Only the built-in model: a provider's would be paid for at every turn of every run."""
    builtin = model_in_use(settings.recall.embeddings) == "builtin"
    recall = settings.recall.model_copy(update={"embeddings": "builtin" if builtin else "off"})
    return settings.model_copy(update={"recall": recall})
