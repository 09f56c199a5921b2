import re

import pytest

from hermesish.llm.json_answers import find_objects


@pytest.mark.parametrize(
    ("reply", "texts"),
    [
        ('{"memories": [{"text": "a", "tags": []}, {"TEXT": "b"}]}', ["a", "b"]),
        ('Here:\n```json\n[{"text": "a",}, {"text": "b\nc"},]\n```\nSee [1].', ["a", "b\nc"]),
        ("[{'text': '猫'} {text: \"b\"}]", ["猫", "b"]),
        ('{"memories": []}', []),
        ("Nothing to keep: []", []),
    ],
)
def test_objects_are_found_in_untidy_json(reply, texts):
    assert [found["text"] for found in find_objects("text", reply)] == texts


@pytest.mark.parametrize(
    "reply", ["", "Let me think.", "See [1].", '{"other": 1}', "[" * 5000], ids=range(5)
)
def test_a_reply_without_an_answer_gives_none(reply):
    assert find_objects("text", reply) is None


@pytest.mark.parametrize(
    "layout",
    [
        "A\nB\nC",
        "AB C",
        "1. A\n2. B\n3. C",
        "Here's one:\n```json\nA\n```\nAnd a 12\" one:\n```json\nB\nC\n```",
        "[A]\n[B, C]",
        '{"memories": [A]}\n\n{"memories": [B]}\n{"memories": [C]}',
        "A, then B and C",
    ],
)
@pytest.mark.parametrize("quote", "\"'")
def test_no_object_is_lost_for_want_of_a_comma(layout, quote):
    texts = ["猫が好き", "uses a[0] {x} y", "if (x) {\n  go()\n}\nand stop"]
    objects = {key: f'{{"text": "{text}"}}' for key, text in zip("ABC", texts, strict=True)}
    reply = re.sub("A(?!nd)|B|C", lambda key: objects[key[0]].replace('"', quote), layout)
    assert [found["text"] for found in find_objects("text", reply)] == texts
