"""What `hermesish doctor` checks. Each problem comes with its mend."""

import asyncio
import os
import sqlite3
import stat
from collections.abc import Iterator
from dataclasses import dataclass

from hermesish import paths, plugins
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
from hermesish.store.reader import IndexReader
from hermesish.store.skill_files import read_skill, skill_paths
from hermesish.text import pluralize
from hermesish.workspace import Workspace

_SECONDS = 60
_MOST_DAMAGE = 20


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    text: str


def run_checks(workspace: Workspace) -> Iterator[Finding]:
    windows: list[int] = []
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
    if os.name == "posix" and stat.S_IMODE(workspace.path.stat().st_mode) & 0o077:
        yield Finding("privacy", False, f"Others can read it. Run: chmod 700 {workspace.path}")
    if settings:
        for check, model in (("model", settings.model), ("summary model", settings.summary_model)):
            if model:
                yield asyncio.run(_model(check, model, windows))
        yield _embeddings(workspace)
    yield from _stored_keys()
    yield from _markdown(workspace, settings, windows[0] if windows else None)
    yield from _skills(workspace)
    yield from _logs(workspace)
    yield _index(workspace)


async def _model(check: str, settings: ModelSettings, windows: list[int]) -> Finding:
    heard: list[object] = []
    try:
        if settings.provider == "builtin":
            entry = catalog.fallback_chain(catalog.fallback_for(settings.name))[0]
            if not entry.path.exists():
                return Finding(check, True, f"{entry.name} is downloaded at the first chat.")
        # Without the setting, so that the model's own word on its window is heard.
        is_asked = not await _is_told_its_window(settings)
        model = connect(
            settings.model_copy(update={"context_window": None}) if is_asked else settings
        )
        try:
            async with asyncio.timeout(_SECONDS):
                info = await model.prepare(heard.append)
                request = Request(
                    [{"role": "user", "content": "Say OK."}], max_tokens=16, is_background=True
                )
                await model.complete(request, lambda _: None)
        finally:
            await model.close()
    except TimeoutError:
        return Finding(
            check, False, f"{settings.name} gave no answer in {_SECONDS} s. Check its server."
        )
    except HermesishError as error:
        return Finding(check, False, str(error))
    unknown = next((it.text for it in heard if isinstance(it, Notice)), "")
    stated = settings.context_window
    windows.append(stated or info.window)
    if stated and not unknown and stated > info.window:
        mend = f"Lower context_window from {stated:,}, or remove it."
        return Finding(check, False, f"{info.name} has a window of {info.window:,} tokens. {mend}")
    if unknown and not stated:
        return Finding(check, False, unknown)
    real = "" if unknown else f"; its window is {info.window:,} tokens"
    return Finding(
        check, True, f"{info.name} answers{real}{f'; {stated:,} are used' if stated else ''}."
    )


async def _is_told_its_window(settings: ModelSettings) -> bool:
    if settings.provider == "openai" and settings.api_base:
        name = settings.name.partition("/")[2]
        return await is_ollama(settings.api_base, name, configured_key(settings))
    return settings.provider in ("builtin", "ollama", "ollama_chat")


def _stored_keys() -> Iterator[Finding]:
    folder = paths.secrets_folder()
    if os.name == "posix" and folder.exists() and stat.S_IMODE(folder.stat().st_mode) & 0o077:
        yield Finding("keys", False, f"Others can open their folder. Run: chmod 700 {folder}")
    try:
        for owner in keys.stored_owners():
            where = keys.key_location(owner)
            yield Finding("keys", True, f"{owner} has one in {where}. /key in the chat changes it.")
    except HermesishError as error:
        yield Finding("keys", False, str(error))


def _embeddings(workspace: Workspace) -> Finding:
    if workspace.settings.recall.embeddings == "builtin" and not catalog.EMBEDDINGS.path.exists():
        return Finding("embeddings", True, "They are downloaded at first use.")
    if (meaning := workspace.embeddings.get()) is None:
        return Finding("embeddings", True, "Not in use. /meaning in the chat downloads them.")
    try:
        meaning.embedder.embed(["Hello"], _SECONDS)
    except (HermesishError, TimeoutError) as error:
        return Finding("embeddings", False, f"{error} Check recall.embeddings.")
    waiting = pluralize(meaning.pending_count(), "passage")
    return Finding("embeddings", True, f"{meaning.embedder.name} answers; {waiting} to embed.")


def _markdown(
    workspace: Workspace, settings: Settings | None, window: int | None
) -> Iterator[Finding]:
    core = [workspace.path / name for name in CORE_FILES]
    for path in [*core, *sorted(workspace.path.glob("memory/*.md"))]:
        name = path.relative_to(workspace.path).as_posix()
        try:
            file = read_text(path)
        except FileNotFoundError:
            if path.is_symlink():
                yield Finding(name, False, "It links to a missing file. Mend or delete the link.")
            continue
        except HermesishError as error:
            yield Finding(name, False, str(error))
            continue
        text = without_comments(file.text)
        if file.damaged:
            yield Finding(name, False, "It has bytes that are not UTF-8. Save it as UTF-8.")
        elif path in core:
            size = tokens.count(text)
            about = f"{file.encoding}, {len(text):,} characters, {size:,} tokens"
            limit = settings and workspace.note_writer.limit(
                "user" if name == "USER.md" else "memory"
            )
            if size > (window or 32_768) * 0.3:
                yield Finding(
                    name, False, f"{about}. That crowds the window; move some to memory/."
                )
            elif name in ("USER.md", "MEMORY.md") and limit and len(text) > limit:
                yield Finding(
                    name, True, f"{about}. It is over {limit:,}, so the agent adds nothing."
                )
            else:
                yield Finding(name, True, about)


def _skills(workspace: Workspace) -> Iterator[Finding]:
    for path in skill_paths(workspace.path):
        try:
            read_skill(path)
        except HermesishError as error:
            yield Finding("skills", False, str(error))


def _logs(workspace: Workspace) -> Iterator[Finding]:
    problems, files = [], list(log_files(workspace.path))
    for path, base in files:
        try:
            lines = parse_lines(path.read_bytes(), base)
            problems += [it.describe(path) for it in lines if isinstance(it, DamagedLine)]
        except OSError as error:
            problems.append(f"{path}: {error.strerror}. Check its permissions.")
    yield from (Finding("logs", False, problem) for problem in problems[:_MOST_DAMAGE])
    ending = pluralize(len(problems), "damaged line") if problems else "every line is whole"
    yield Finding("logs", not problems, f"{pluralize(len(files), 'file')}; {ending}.")


def _index(workspace: Workspace) -> Finding:
    def check(reader: IndexReader) -> tuple[int, str]:
        if reader.db.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")
        return reader.size(), reader.db.execute("PRAGMA database_list").fetchone()[2]

    before = workspace.index.discarded
    size, file = workspace.index.read(check)
    if not file:
        mend = f"Check the permissions of {workspace.path / '.cache'}, and the free space."
        return Finding(
            "index", False, f"It cannot be written, so each start reads every log. {mend}"
        )
    rebuilt = " It was damaged, and has been rebuilt." * (workspace.index.discarded > before)
    return Finding("index", True, f"{pluralize(size, 'document')}.{rebuilt}")
