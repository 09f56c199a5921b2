"""The test jobs, and the checks on a model's output."""

import re
import unicodedata
from pathlib import Path
from typing import Literal

import msgspec

from hermesish.lab.options import LANGUAGES, check_language, parse_choices
from hermesish.text import one_line

Area = Literal["chat", "tools", "memory", "summary"]
Task = Literal["reply", "extract", "review", "skill", "summarise"]


class Expectation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Case-insensitive regular expressions, each keyed by a description for the report."""

    has: dict[str, str] = {}
    lacks: dict[str, str] = {}

    def problem_in(self, text: str) -> str | None:
        text = unicodedata.normalize("NFKC", text)
        for description, pattern in self.has.items():
            if not re.search(pattern, text, re.I | re.M):
                return f"lacks {description}"
        for description, pattern in self.lacks.items():
            if found := re.search(pattern, text, re.I | re.M):
                return f"contains {description} (“{one_line(found[0], 40)}”)"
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
    """Checks the task's output: the reply, the memories, the notes, the skill or the summary."""
    expect_notes: Expectation = Expectation()
    expect_files: dict[str, str] = {}
    expect_tool: str | None = None
    """A tool that must have been called with success; "none" if no tool may be called."""


def read_jobs() -> list[Job]:
    text = Path(__file__).with_name("jobs.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[Job]])["job"]


def select_jobs(language: str | None, only: str | None) -> list[Job]:
    """`only` lists areas and names of jobs."""
    languages = LANGUAGES if language is None else [check_language(language)]
    jobs = [job for job in read_jobs() if job.language in languages]
    if only is None:
        return jobs
    choices = dict.fromkeys([*(job.area for job in jobs), *(job.name for job in jobs)])
    names = parse_choices("--only", only, choices)
    return [job for job in jobs if job.area in names or job.name in names]
