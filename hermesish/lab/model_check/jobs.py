"""The jobs, and the checks on what a model made of each."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Literal

import msgspec

from hermesish.errors import UsageError, did_you_mean
from hermesish.text import one_line

Area = Literal["chat", "tools", "memory", "summary"]
Task = Literal["reply", "extract", "review", "skill", "summarise"]

LANGUAGES = {"en": "English", "ja": "Japanese"}

_BUNDLED = Path(__file__).with_name("jobs.toml")


class Expectation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each is a case-blind regular expression, by what it stands for."""

    has: dict[str, str] = {}
    lacks: dict[str, str] = {}

    def problem_in(self, text: str) -> str | None:
        text = unicodedata.normalize("NFKC", text)
        for meaning, pattern in self.has.items():
            if not re.search(pattern, text, re.I | re.M):
                return f"lacks {meaning}"
        for meaning, pattern in self.lacks.items():
            if found := re.search(pattern, text, re.I | re.M):
                return f"holds {meaning} (“{one_line(found[0], 40)}”)"
        return None


class Job(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    language: str
    area: Area
    task: Task
    user_file: str = ""
    files: dict[str, str] = {}
    memories: list[str] = []
    past: list[list[str]] = []
    """Earlier sessions, a week apart. In each, the user and the assistant take turns."""
    chat: list[str] = []
    """The session so far, likewise."""
    commands: list[tuple[str, str]] = []
    """What the assistant ran after the first message of `chat`, each with its output."""
    recall: bool = True
    compress: bool = False
    say: str = ""
    expect: Expectation = Expectation()
    """Of the reply, the memories, the notes, the skill or the summary, as the task has it."""
    expect_notes: Expectation = Expectation()
    expect_files: dict[str, str] = {}
    expect_tool: str | None = None
    """A tool that must have been called with success; "none" if no tool may be called."""

    @property
    def id(self) -> str:
        return f"{self.language}/{self.name}"


def read_jobs(path: Path = _BUNDLED) -> list[Job]:
    return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8"))["job"], list[Job])


def select(jobs: list[Job], language: str | None, only: str | None) -> list[Job]:
    """`only` lists areas and names of jobs."""
    if language is not None and language not in LANGUAGES:
        raise UsageError(f"--lang should be {' or '.join(LANGUAGES)}.")
    jobs = [job for job in jobs if language in (None, job.language)]
    if only is None:
        return jobs
    known = list(dict.fromkeys([*(job.area for job in jobs), *(job.name for job in jobs)]))
    wanted = [name.strip().lower() for name in only.split(",")]
    for name in wanted:
        if name not in known:
            raise UsageError(
                f"--only takes {', '.join(known)}, not “{name}”.{did_you_mean(name, known)}"
            )
    return [job for job in jobs if job.area in wanted or job.name in wanted]
