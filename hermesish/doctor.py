"""What `hermesish doctor` checks. Each problem is reported with its fix."""

import asyncio
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from hermesish import paths, plugins
from hermesish.checkpoints import git
from hermesish.config import ModelSettings, Settings
from hermesish.context.compression.strategies import check_strategy
from hermesish.errors import HermesishError
from hermesish.files import read_text
from hermesish.llm import keys, tokens
from hermesish.llm.builtin import catalog
from hermesish.llm.connect import connect
from hermesish.llm.http_client import configured_key
from hermesish.llm.providers.model_lookup import is_ollama
from hermesish.llm.types import Notice, Request
from hermesish.store.jsonl import DamagedLine
from hermesish.store.logs import log_files, parse_lines
from hermesish.store.markdown import CORE_FILES, without_comments
from hermesish.store.merge_conflicts import conflict_problem
from hermesish.store.reader import IndexReader
from hermesish.store.skill_files import read_skill, skill_paths
from hermesish.text import mask_secrets, pluralize
from hermesish.text_file import TextFile
from hermesish.tools.rule_checks import rule_problems, rules_file_problems
from hermesish.tools.sandbox.sandbox import Sandbox, sandbox_name
from hermesish.workspace import Workspace

_TIMEOUT_SECONDS = 60
_ASSUMED_WINDOW = 32_768
_TEST_REQUEST = Request([{"role": "user", "content": "Say OK."}], max_tokens=16, is_background=True)
_MAX_DAMAGED_LINES_SHOWN = 20


class Finding(Struct, frozen=True):
    check: str
    ok: bool
    text: str


def run_checks(workspace: Workspace) -> Iterator[Finding]:
    windows: list[int] = []
    limits: dict[str, int] = {}
    for warning in list(workspace.warnings.reported):  # From opening it, such as an undone erase.
        yield Finding("workspace", False, warning)
    for plugin in plugins.load():
        added = f"{plugin.name} adds {', '.join(plugin.added) or 'nothing'}."
        yield Finding("plugins", not plugin.problem, plugin.problem or added)
    try:
        settings = workspace.settings
        check_strategy(settings.compression.strategy)
        yield Finding("settings", True, f"{paths.config_file()}, preset {settings.preset}")
    except HermesishError as error:
        settings = None
        yield Finding("settings", False, str(error))
    if _is_open_to_others(workspace.path):
        yield Finding("privacy", False, f"Others can read it. Run: chmod 700 {workspace.path}")
    if settings:
        limits = {"USER.md": settings.memory.user_limit, "MEMORY.md": settings.memory.memory_limit}
        for check, model in (("model", settings.model), ("summary model", settings.summary_model)):
            if model:
                yield asyncio.run(_check_model(check, model, windows))
        yield _check_embeddings(workspace)
        yield _check_sandbox(workspace)
        yield from _check_rules(settings)
        if settings.tools.checkpoints and not git.is_installed():
            yield Finding(
                "checkpoints", False, "Install git, or /undo files cannot cover commands."
            )
        problems = rules_file_problems(workspace.rules.read(), settings)
        yield from (Finding("rules", False, problem) for problem in problems)
    yield from _check_stored_keys()
    yield from _check_markdown(workspace, limits, windows[0] if windows else _ASSUMED_WINDOW)
    yield from _check_skills(workspace)
    yield from _check_logs(workspace)
    yield _check_index(workspace)
    yield from _check_notes(workspace)


async def _check_model(check: str, settings: ModelSettings, windows: list[int]) -> Finding:
    configured = settings.context_window
    updates: list[object] = []
    try:
        if settings.provider == "builtin":
            entry = catalog.fallback_chain(catalog.fallback_for(settings.name))[0]
            if not entry.path.exists():
                return Finding(check, True, f"{entry.name} is downloaded at the first chat.")
        if not await _window_is_a_parameter(settings):
            # Drop the setting, to learn the window that the provider reports.
            settings = settings.model_copy(update={"context_window": None})
        model = connect(settings)
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                info = await model.prepare(updates.append)
                await model.complete(_TEST_REQUEST, lambda _: None)
        finally:
            await model.close()
    except TimeoutError:
        problem = f"{settings.name} gave no answer in {_TIMEOUT_SECONDS} s. Check its server."
        return Finding(check, False, problem)
    except HermesishError as error:
        return Finding(check, False, str(error))
    window_notice = next((update.text for update in updates if isinstance(update, Notice)), "")
    windows.append(configured or info.window)
    if configured and not window_notice and configured > info.window:
        fix = f"Lower context_window from {configured:,}, or remove it."
        return Finding(check, False, f"{info.name} has a window of {info.window:,} tokens. {fix}")
    if window_notice and not configured:
        return Finding(check, False, window_notice)
    reported = "" if window_notice else f"; its window is {info.window:,} tokens"
    used = f"; {configured:,} are used" if configured else ""
    return Finding(check, True, f"{info.name} answers{reported}{used}.")


async def _window_is_a_parameter(settings: ModelSettings) -> bool:
    """Whether we choose the context window when the model is loaded."""
    if settings.provider == "openai" and settings.api_base:
        name = settings.name.partition("/")[2]
        return await is_ollama(settings.api_base, name, configured_key(settings))
    return settings.provider in ("builtin", "ollama", "ollama_chat")


def _check_sandbox(workspace: Workspace) -> Finding:
    """Its absence is a problem only for someone who has chosen it."""
    with closing(Sandbox(workspace, workspace.path)) as sandbox:
        problem = sandbox.problem()
    mode = workspace.settings.tools.approval
    state = problem or f"{sandbox_name()} works."
    return Finding("sandbox", not problem or mode != "sandbox", f"{state} The mode is {mode}.")


def _check_rules(settings: Settings) -> Iterator[Finding]:
    yield from (Finding("rules", False, problem.text) for problem in rule_problems(settings))
    if rules := settings.tools.allow:
        listed = mask_secrets(", ".join(rules))
        advice = "To keep a rule to one project, move it to tools.allow_in."
        yield Finding("rules", True, f"tools.allow holds in every folder: {listed}. {advice}")


def _is_open_to_others(folder: Path) -> bool:
    return os.name == "posix" and folder.exists() and bool(folder.stat().st_mode & 0o077)


def _check_stored_keys() -> Iterator[Finding]:
    folder = paths.secrets_folder()
    if _is_open_to_others(folder):
        yield Finding("keys", False, f"Others can open their folder. Run: chmod 700 {folder}")
    try:
        for owner in keys.stored_owners():
            where = keys.key_location(owner)
            yield Finding("keys", True, f"{owner} has one in {where}. /key in the chat changes it.")
    except HermesishError as error:
        yield Finding("keys", False, str(error))


def _check_embeddings(workspace: Workspace) -> Finding:
    if workspace.settings.recall.embeddings == "builtin" and not catalog.EMBEDDINGS.path.exists():
        return Finding("embeddings", True, "They are downloaded at first use.")
    if (index := workspace.embeddings.get()) is None:
        return Finding("embeddings", True, "Not in use. /meaning in the chat downloads them.")
    try:
        index.embedder.embed(["Hello"], _TIMEOUT_SECONDS)
    except (HermesishError, TimeoutError) as error:
        return Finding("embeddings", False, f"{error} Check recall.embeddings.")
    waiting = pluralize(index.pending_count(), "passage")
    return Finding("embeddings", True, f"{index.embedder.name} answers; {waiting} to embed.")


def _check_markdown(workspace: Workspace, limits: dict[str, int], window: int) -> Iterator[Finding]:
    core = [workspace.path / name for name in CORE_FILES]
    for original in core:
        for copy in sorted(workspace.path.glob(f"{original.stem}*conflict*.md")):
            fix = f"Move what you want of it to {original.name}, and delete it."
            yield Finding(copy.name, False, f"This copy from a sync conflict is not sent. {fix}")
    for path in [*core, *sorted(workspace.path.glob("memory/*.md"))]:
        name = path.relative_to(workspace.path).as_posix()
        try:
            file = read_text(path)
        except FileNotFoundError:
            if path.is_symlink():
                yield Finding(name, False, "It links to a missing file. Fix or delete the link.")
            continue
        except HermesishError as error:
            yield Finding(name, False, str(error))
            continue
        if file.damaged:
            yield Finding(name, False, "It has bytes that are not UTF-8. Save it as UTF-8.")
        elif problem := conflict_problem(file.text):
            yield Finding(name, False, f"It {problem}")
        elif path in core:
            yield _check_core_file_size(name, file, limits.get(name), window)


def _check_core_file_size(name: str, file: TextFile, limit: int | None, window: int) -> Finding:
    size = tokens.count(text := without_comments(file.text))
    details = f"{file.encoding}, {len(text):,} characters, {size:,} tokens"
    if size > window * 0.3:
        problem = "That is over 30% of the window; move some to memory/."
        return Finding(name, False, f"{details}. {problem}")
    if limit and len(text) > limit:
        return Finding(name, True, f"{details}. It is over {limit:,}, so the agent adds nothing.")
    return Finding(name, True, details)


def _check_skills(workspace: Workspace) -> Iterator[Finding]:
    for path in skill_paths(workspace.path):
        try:
            read_skill(path)
        except HermesishError as error:
            yield Finding("skills", False, str(error))


def _check_logs(workspace: Workspace) -> Iterator[Finding]:
    problems, files = [], list(log_files(workspace.path))
    for path, base in files:
        try:
            lines = parse_lines(path.read_bytes(), base)
            problems += [line.describe(path) for line in lines if isinstance(line, DamagedLine)]
        except OSError as error:
            problems.append(f"{path}: {error.strerror}. Check its permissions.")
    yield from (Finding("logs", False, problem) for problem in problems[:_MAX_DAMAGED_LINES_SHOWN])
    outcome = pluralize(len(problems), "damaged line") if problems else "no damaged lines"
    yield Finding("logs", not problems, f"{pluralize(len(files), 'file')}; {outcome}.")


def _check_notes(workspace: Workspace) -> Iterator[Finding]:
    if (indexer := workspace.note_folders.indexer) is None or not indexer.folders:
        return
    earlier = set(workspace.warnings.reported)
    indexer.find_changes()
    problems = [warning for warning in workspace.warnings.reported if warning not in earlier]
    workspace.note_folders.catch_up(fully=True)
    yield Finding("notes", True, indexer.describe())
    yield from (Finding("notes", False, problem) for problem in [*problems, *indexer.problems()])


def _check_index(workspace: Workspace) -> Finding:
    def check(reader: IndexReader) -> tuple[int, str]:
        if reader.db.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")
        return reader.size(), reader.db.execute("PRAGMA database_list").fetchone()[2]

    before = workspace.index.discarded
    size, file = workspace.index.read(check)
    if not file:
        problem = "It cannot be written, so each start reads every log."
        fix = f"Check the permissions of {workspace.path / '.cache'}, and the free space."
        return Finding("index", False, f"{problem} {fix}")
    rebuilt = " It was damaged, and has been rebuilt." * (workspace.index.discarded > before)
    return Finding("index", True, f"{pluralize(size, 'document')}.{rebuilt}")
