"""The boundary that every front end uses."""

import asyncio
import threading

import pytest

from hermesish.controller import InputFinished, InputReturned, QueueChanged
from hermesish.llm.types import Delta, Notice
from tests.support import until
from tests.support.server import Say, refuse


@pytest.fixture
async def streaming(controller, server, events):
    """A first message whose reply has begun, and ends when the event is set."""
    finish = threading.Event()
    server.script(Say("Half a reply", pause=finish))
    first = asyncio.create_task(controller.submit("one"))
    await until(lambda: any(isinstance(event, Delta) for event in events))
    yield first, finish
    finish.set()


def user_messages(controller):
    return [message.text for message in controller.agent.conversation.messages[::2]]


async def test_lines_run_in_the_order_submitted(controller, events, streaming):
    first, finish = streaming
    await controller.submit("two")
    await controller.submit("three")
    assert QueueChanged(True, ("two", "three")) in events
    finish.set()
    await first
    assert user_messages(controller) == ["one", "two", "three"]
    assert events[-1] == QueueChanged(False, ())


async def test_a_command_that_changes_no_request_does_not_wait(controller, streaming):
    await controller.submit("/title Boiler")
    assert controller.busy
    assert controller.status().title == "Boiler"


async def test_cancel_keeps_the_reply_and_returns_waiting_lines(controller, events, streaming):
    await controller.submit("two")
    controller.cancel()
    await streaming[0]
    assert InputReturned("two") in events
    assert user_messages(controller) == ["one"]
    assert controller.agent.conversation.messages[-1].ending == "stopped"


async def test_close_leaves_waiting_lines_for_the_front_end(controller, streaming):
    await controller.submit("two")
    await controller.close()
    await streaming[0]
    assert list(controller.waiting) == ["two"]


async def test_a_failure_is_an_event(controller, server, events):
    server.script(refuse(400, "no such thing"))
    await controller.submit("one")
    [finished] = [event for event in events if isinstance(event, InputFinished)]
    assert "no such thing" in str(finished.error)


async def test_an_unknown_command_is_returned(controller, events):
    await controller.submit("/hlep")
    assert "/help" in str(events[0].error)
    assert events[1] == InputReturned("/hlep")


async def test_a_warning_from_another_thread_is_an_event(controller, events):
    await asyncio.to_thread(controller.agent.workspace.warn, "A file is damaged.")
    assert events == [Notice("A file is damaged.", warning=True)]
