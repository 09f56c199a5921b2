"""Builds the part of a request that comes before the messages, and fits it to the window."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.context.conversation import Conversation
from hermesish.context.previous_session import describe_ending
from hermesish.context.project_instructions import project_instructions
from hermesish.llm import tokens
from hermesish.llm.types import Json, ModelInfo
from hermesish.paths import project_of
from hermesish.prompts import prompt
from hermesish.schema import events as ev
from hermesish.store.blobs import BlobStore
from hermesish.store.markdown import RULES_FILE, TEMPLATE_FILES, MarkdownFiles
from hermesish.store.skill_files import Skill
from hermesish.text import mask_secrets, one_line

_MAX_WINDOW_SHARE = 0.7
_NOTES_SHARE, _MAX_NOTES_TOKENS = 0.05, 2000
_MAX_SKILLS_TOKENS = 1000
_MAX_RULES_SHARE = 0.75
_WRAPPER_TOKENS = 30
_TRUNCATION_NOTICE = "\n[… the rest of this file does not fit]"


class _Section(Struct, frozen=True):
    name: str
    kind: Literal["prompt", "core", "project", "notes", "hint", "skills"]
    text: str


class FixedPrompt(Struct):
    files: MarkdownFiles
    blobs: BlobStore
    project_folder: Path | None
    daily_notes: bool
    warn: Callable[[str], None]
    skills: Callable[[], list[Skill]]
    """The most used first."""
    previous_conversation: Callable[[], Conversation | None]
    """The previous session, if a new one should be told how it ended."""
    rules: Callable[[], str] = str
    """The part of RULES.md that holds in this folder."""
    deferred_edits: dict[Path, tuple[str, str]] = field(default_factory=dict)
    """What the agent wrote to a file, and the older text still sent so the prompt cache holds."""

    def snapshot(
        self, conversation: Conversation, info: ModelInfo, tools: list[Json], today: date
    ) -> ev.ContextSnapshot:
        """The model, files and tools for later requests. The texts are added to the blobs."""
        previous = conversation.context
        same_model = previous and (previous.model, previous.window) == (info.name, info.window)
        window = conversation.window if same_model else info.window
        notes = self._daily_notes(previous, today, window)
        # In coarse steps, so that a drifting calibration does not truncate a file anew each turn.
        token_ratio = max(1, round(conversation.calibration.ratio * 4) / 4)
        tokens_left = int(window * _MAX_WINDOW_SHARE / token_ratio) - tokens.count_tools(tools)
        files, skills = self._files(info, bool(tools)), self._skills(window) if tools else []
        ending = self._load(previous, "hint") if previous else self._previous_session(info)
        sections = self._truncate_to_fit([*files, *skills, *notes, *ending], tokens_left)
        return ev.ContextSnapshot(
            model=info.name,
            window=info.window,
            sections=tuple(map(self._store, sections)),
            tools=self.blobs.add(json.dumps(tools, ensure_ascii=False)) if tools else None,
            simple_prompt=info.simple_prompt,
            vision=info.vision,
        )

    def _store(self, section: _Section) -> ev.PromptSection:
        return ev.PromptSection(section.name, section.kind, self.blobs.add(section.text))

    def _load(self, snapshot: ev.ContextSnapshot, kind: Literal["notes", "hint"]) -> list[_Section]:
        stored = (section for section in snapshot.sections if section.kind == kind)
        texts = {section.name: self.blobs.get(section.hash) for section in stored}
        return [_Section(name, kind, text) for name, text in texts.items() if text]

    def _files(self, info: ModelInfo, has_tools: bool) -> list[_Section]:
        root = self.files.root
        sections = [_Section(name, "core", self._read_core(root / name)) for name in TEMPLATE_FILES]
        if not info.simple_prompt:
            parts = [prompt("system"), *([prompt("system-tools")] if has_tools else [])]
            sections.insert(0, _Section("System prompt", "prompt", "\n\n".join(parts)))
        if self.project_folder:
            found = project_instructions(self.project_folder, self.files)
            sections += (_Section(name, "project", text) for name, text in found.items())
        # Last, so that they are not read as overruled by a project's file.
        if rules := self.rules():
            text = rules if info.simple_prompt else prompt("rules", text=rules)
            sections.append(_Section(RULES_FILE, "core", text))
        if info.simple_prompt:  # A heading with nothing under it only confuses a very small model.
            sections = [section for section in sections if not _is_only_a_heading(section.text)]
        return [section for section in sections if section.text]

    def _read_core(self, path: Path) -> str:
        text = self.files.read(path)
        written, older = self.deferred_edits.get(path, (text, text))
        return older if text == written else text

    def _skills(self, window: int) -> list[_Section]:
        """Skills that do not fit can still be found by recall."""
        tokens_left, lines = min(int(window * _NOTES_SHARE), _MAX_SKILLS_TOKENS), []
        for skill in (skill for skill in self.skills() if not skill.user_only):
            line = f"- {skill.name}: {one_line(skill.description, 250)}"
            if (tokens_left := tokens_left - tokens.count(line) - 1) < 0:
                break
            lines.append(line)
        return [_Section("Skills", "skills", "\n".join(sorted(lines)))] if lines else []

    def _daily_notes(
        self, previous: ev.ContextSnapshot | None, today: date, window: int
    ) -> list[_Section]:
        """Read only as a session opens, so that the notes it writes do not change its prefix."""
        budget = min(int(window * _NOTES_SHARE), _MAX_NOTES_TOKENS)
        notes = []
        if previous:
            notes = [(section.name, section.text) for section in self._load(previous, "notes")]
        elif self.daily_notes:
            # After a flight west, the newest note may be dated tomorrow.
            paths = [self.files.note_path(today + timedelta(days)) for days in (-1, 0, 1)]
            notes = [(f"memory/{path.name}", mask_secrets(self.files.read(path))) for path in paths]
        sections: list[_Section] = []
        for name, text in reversed(notes):
            if tokens.count(text) > budget:
                latest = tokens.tail(text, budget)
                text = latest.partition("\n")[2].strip() or (latest if budget > 50 else "")
            if text:
                sections.insert(0, _Section(name, "notes", text))
                budget -= tokens.count(text)
        return sections

    def _previous_session(self, info: ModelInfo) -> list[_Section]:
        previous = self.previous_conversation()
        project = project_of(self.project_folder) if previous else ""
        text = previous and describe_ending(
            previous, info.window, project, user_only=info.simple_prompt
        )
        return [_Section("Previous session", "hint", text)] if text else []

    def _truncate_to_fit(self, sections: list[_Section], tokens_left: int) -> list[_Section]:
        """The rules and small files are sent whole, and large files share what is left equally."""
        tokens_left -= _WRAPPER_TOKENS * len(sections)
        fitted = list(sections)
        by_size = sorted(range(len(sections)), key=lambda index: tokens.count(sections[index].text))
        by_size.sort(key=lambda index: sections[index].name != RULES_FILE)
        for done, index in enumerate(by_size):
            section, share = sections[index], max(40, tokens_left // (len(sections) - done))
            if section.name == RULES_FILE:
                share = max(share, int(tokens_left * _MAX_RULES_SHARE))
            if (size := tokens.count(section.text)) > share and section.kind != "prompt":
                head = tokens.head(section.text, share)
                fitted[index] = replace(section, text=head + _TRUNCATION_NOTICE)
                self.warn(
                    f"{section.name} ({size:,} tokens) does not fit this model's window. Its last "
                    f"{len(section.text) - len(head):,} characters, after “…{head[-30:].strip()}”, "
                    "are left out. Shorten it, or choose a larger model."
                )
            tokens_left -= tokens.count(fitted[index].text)
        return fitted


def _is_only_a_heading(text: str) -> bool:
    return text.startswith("# ") and "\n" not in text and len(text.split()) <= 2
