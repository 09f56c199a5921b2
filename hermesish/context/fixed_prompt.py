"""Gathers the fixed prompt from the files, and fits it to the window."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

from hermesish.context.conversation import Conversation
from hermesish.context.previous_session import describe_ending
from hermesish.llm import tokens
from hermesish.llm.types import Json, ModelInfo
from hermesish.prompts import prompt
from hermesish.schema import events as ev
from hermesish.store.blobs import BlobStore
from hermesish.store.markdown import CORE_FILES, MarkdownFiles
from hermesish.store.skill_files import Skill
from hermesish.text import mask_secrets, one_line

MAX_SHARE = 0.7
_NOTES_SHARE, _NOTES_MAX = 0.05, 2000
_SKILLS_MAX = 1000
_WRAPPER_TOKENS = 30
_CUT_MARK = "\n[… the rest of this file does not fit]"


@dataclass(frozen=True)
class _Piece:
    name: str
    kind: Literal["prompt", "core", "project", "notes", "hint", "skills"]
    text: str


@dataclass
class FixedPrompt:
    files: MarkdownFiles
    blobs: BlobStore
    project_folder: Path | None
    daily_notes: bool
    warn: Callable[[str], None]
    skills: Callable[[], list[Skill]]
    """The most used first."""
    previous_conversation: Callable[[], Conversation | None]
    """The session before, where a new one is to be told how that ended."""
    deferred_edits: dict[Path, tuple[str, str]] = field(default_factory=dict)
    """What the agent wrote to a file, and the text that stands in to keep the prefix."""

    def snapshot(
        self, conversation: Conversation, info: ModelInfo, tools: list[Json], today: date
    ) -> ev.ContextSnapshot:
        """What a request should stand on now. Its texts are added to the blobs."""
        before = conversation.context
        same_model = before and (before.model, before.window) == (info.name, info.window)
        window = conversation.window if same_model else info.window
        notes = self._notes(before, today, min(int(window * _NOTES_SHARE), _NOTES_MAX))
        room = int(window * MAX_SHARE / self._density(conversation)) - tokens.count_tools(tools)
        pieces = self._fitted(
            [
                *self._files(info, bool(tools)),
                *self._skills(window, bool(tools)),
                *notes,
                *self._hint(before, info),
            ],
            room,
        )
        return ev.ContextSnapshot(
            model=info.name,
            window=info.window,
            sections=tuple(
                ev.PromptSection(it.name, it.kind, self.blobs.add(it.text)) for it in pieces
            ),
            tools=self.blobs.add(json.dumps(tools, ensure_ascii=False)) if tools else None,
            simple_prompt=info.simple_prompt,
        )

    @staticmethod
    def _density(conversation: Conversation) -> float:
        # In coarse steps, so that a drifting calibration does not cut a file anew each turn.
        return max(1, round(conversation.calibration.ratio * 4) / 4)

    def _files(self, info: ModelInfo, has_tools: bool) -> list[_Piece]:
        root = self.files.root
        pieces = [_Piece(name, "core", self._core(root / name)) for name in CORE_FILES]
        if not info.simple_prompt:
            parts = [prompt("system"), *([prompt("system-tools")] if has_tools else [])]
            pieces.insert(0, _Piece("System prompt", "prompt", "\n\n".join(parts)))
        if self.project_folder and self.project_folder.resolve() != root.resolve():
            pieces.append(
                _Piece("./AGENTS.md", "project", self.files.read(self.project_folder / "AGENTS.md"))
            )
        # A heading with nothing under it only confuses a very small model.
        return [
            piece
            for piece in pieces
            if piece.text and not (info.simple_prompt and _is_only_a_heading(piece.text))
        ]

    def _core(self, path: Path) -> str:
        text = self.files.read(path)
        written, before = self.deferred_edits.get(path, (text, text))
        return before if text == written else text

    def _skills(self, window: int, has_tools: bool) -> list[_Piece]:
        """Those that do not fit are left to recall."""
        room, lines = min(int(window * _NOTES_SHARE), _SKILLS_MAX), []
        for skill in self.skills() if has_tools else ():
            if skill.user_only:
                continue
            line = f"- {skill.name}: {one_line(skill.description, 250)}"
            if (room := room - tokens.count(line) - 1) < 0:
                break
            lines.append(line)
        return [_Piece("Skills", "skills", "\n".join(sorted(lines)))] if lines else []

    def _notes(self, before: ev.ContextSnapshot | None, today: date, budget: int) -> list[_Piece]:
        """Read once, as a session opens: its own flushes would otherwise change its prefix."""
        if before:
            found = [
                (it.name, self.blobs.get(it.hash)) for it in before.sections if it.kind == "notes"
            ]
        elif self.daily_notes:
            paths = [self.files.note_path(day) for day in (today - timedelta(days=1), today)]
            found = [(f"memory/{path.name}", mask_secrets(self.files.read(path))) for path in paths]
        else:
            found = []
        pieces: list[_Piece] = []
        for name, text in reversed(found):
            if tokens.count(text) > budget:
                latest = tokens.tail(text, budget)
                text = latest.partition("\n")[2].strip() or (latest if budget > 50 else "")
            if text:
                pieces.insert(0, _Piece(name, "notes", text))
                budget -= tokens.count(text)
        return pieces

    def _hint(self, before: ev.ContextSnapshot | None, info: ModelInfo) -> list[_Piece]:
        if before:
            texts = [self.blobs.get(it.hash) for it in before.sections if it.kind == "hint"]
        else:
            ended = self.previous_conversation()
            texts = (
                [describe_ending(ended, info.window, users_words_only=info.simple_prompt)]
                if ended
                else []
            )
        return [_Piece("Previous session", "hint", text) for text in texts if text]

    def _fitted(self, pieces: list[_Piece], room: int) -> list[_Piece]:
        """Small files go whole, and the large ones share what is left equally."""
        room -= _WRAPPER_TOKENS * len(pieces)
        fitted = list(pieces)
        by_size = sorted(range(len(pieces)), key=lambda at: tokens.count(pieces[at].text))
        for done, at in enumerate(by_size):
            piece, share = pieces[at], max(40, room // (len(pieces) - done))
            if (size := tokens.count(piece.text)) > share and piece.kind != "prompt":
                kept = tokens.head(piece.text, share)
                fitted[at] = replace(piece, text=kept + _CUT_MARK)
                self.warn(
                    f"{piece.name} ({size:,} tokens) does not fit this model's window. Its last "
                    f"{len(piece.text) - len(kept):,} characters, after “…{kept[-30:].strip()}”, "
                    "are left out. Shorten it, or choose a larger model."
                )
            room -= tokens.count(fitted[at].text)
        return fitted


def _is_only_a_heading(text: str) -> bool:
    return text.startswith("# ") and "\n" not in text and len(text.split()) <= 2
