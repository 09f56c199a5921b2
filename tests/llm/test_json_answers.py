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
