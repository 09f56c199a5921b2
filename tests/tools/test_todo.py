import json

import pytest

from hermesish.context.conversation import Conversation
from hermesish.schema import events as ev
from hermesish.schema.todos import TodoItem, format_todos, parse_todos

PLAN = [TodoItem("Find it", "completed"), TodoItem("直す", "in_progress"), TodoItem("[api] Test")]
STATUSES = ["completed", "in_progress", "pending"]


def as_objects(text_key, statuses=STATUSES):
    return [
        {"id": 1, text_key: item.text, "status": status}
        for item, status in zip(PLAN, statuses, strict=True)
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"items": as_objects("text")},
        {"todos": as_objects("content")},
        {"plan": as_objects("step")},
        {"items": as_objects("title", ["Done", "in-progress", "not started"])},
        {"items": json.dumps(as_objects("task", ["完了", "進行中", None]))},
        {"items": ["[x] Find it", "- [~] 直す", "3. [api] Test"]},
        {"items": [{"text": "Find it", "done": True}, "［＞］直す", "[ ] [api] Test"]},
        {"items": format_todos(PLAN)},
    ],
)
def test_a_list_is_read_in_any_common_shape(arguments):
    assert parse_todos(arguments) == PLAN


async def test_a_bad_list_is_explained_and_the_last_good_one_stays(user):
    assert await user.call("todo", items=as_objects("text")) == "1 of 3 done. Now: 直す"
    for items, cause in [
        (None, "whole list"),
        ('[{"text": "cut', "whole list"),
        ([{"id": 2, "status": "completed"}], "needs its `text`"),
        ([{"text": "a", "status": "soon"}], "pending, in_progress or completed"),
        (["a"] * 51, "at most 50"),
    ]:
        assert cause in await user.call("todo", items=items)
    assert (user.agent.conversation.todos, user.asked) == (PLAN, [])


async def test_the_list_follows_undo_compression_and_clear(user):
    await user.call("todo", items=as_objects("text"))
    await user.call("todo", items=[])
    events = list(user.agent.conversation.timeline)
    second_turn = user.agent.conversation.last("user").id
    assert Conversation(events).todos == []
    assert Conversation([*events, ev.Undo(second_turn)]).todos == PLAN
    events += [ev.Undo(second_turn), ev.Message("user", "Next", id="next")]
    assert Conversation([*events, ev.Compression("summary", "next")]).todos == PLAN
    assert Conversation([*events, ev.Clear(id="clear")]).todos == []
    assert Conversation([*events, ev.Clear(id="clear"), ev.Undo("clear")]).todos == PLAN
