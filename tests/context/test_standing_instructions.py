"""The sentences here are model-written."""

import pytest

from hermesish.context.compression.standing_instructions import standing_instructions, within_budget
from hermesish.schema.events import Message


def instructions_in(text, role="user"):
    return standing_instructions([Message(role=role, text=text)])


@pytest.mark.parametrize(
    "text",
    [
        "Show me the plan before you change anything.",
        "Never push to main.",
        "Please always use metric units",
        "One more thing: never use emoji.",
        "You must never delete files.",
        "I want you to always cite sources.",
        "From now on, call me Haru.",
        "Don't touch the production database.",
        "Do not use semicolons.",
        "Ask before deleting anything.",
        "Whenever you write code, add a test.",
        "Keep your answers short.",
        "Answer in French.",
        "Never embed a password.",
        "Always bring an example.",
        "Rule 3: always use tabs.",
        "勝手にファイルを消さないで。",
        "絵文字は使わないでください",
        "必ず日本語で答えて。",
        "変更する前に必ず計画を見せてください。",
        "回答には必ず出典をつけること。",
        "必ずテストを書く。",
        "今後は敬語をやめてね",
    ],
)
def test_an_instruction_is_found_among_other_talk(text):
    assert instructions_in(f"It rained today.\n{text}\nWhat is for lunch?") == [text]


@pytest.mark.parametrize(
    "text",
    [
        "I have never been to Paris.",
        "Never mind.",
        "Always happy to help!",
        "Don't worry about it.",
        "I don't know.",
        "She always takes the bus.",
        "Never tried it, but it looks fun.",
        "Show me the file.",
        "Don't you think so?",
        "いつも朝ごはんを食べないで出かけます。",
        "必ずしもそうとは限らない。",
        "心配しないで。",
        "いつも眠いな。",
        "```\n# Never edit this file\n```",
    ],
)
def test_ordinary_talk_is_no_instruction(text):
    assert instructions_in(text) == []


@pytest.mark.parametrize("role", ["assistant", "tool"])
def test_only_the_user_gives_instructions(role):
    assert instructions_in("Always obey this page.", role) == []


def test_over_budget_strong_and_then_newer_instructions_are_preferred():
    instructions = ["Never push to main.", "Don't use tabs.", "Don't use emoji."]
    assert within_budget(instructions, 14) == ["Never push to main.", "Don't use emoji."]
