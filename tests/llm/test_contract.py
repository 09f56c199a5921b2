"""Every route to a model, against one strict server."""

import json
import threading

import pytest

from hermesish.config import ModelSettings
from hermesish.errors import UsageError
from hermesish.llm.calls import complete_with_retries
from hermesish.llm.connect import connect
from hermesish.llm.errors import ContextTooLong, ModelError, ToolsRejected
from hermesish.llm.types import Activity, Delta, Request
from tests.support.server import Endless, Raw, Say, StrictServer, refuse, sse
from tests.support.translated_servers import AsAnthropic, AsGemini, AsOllama, AsResponses

pytestmark = pytest.mark.xdist_group("litellm")

HELLO = Request([{"role": "user", "content": "hello"}])
SCHEMA = {"type": "object", "properties": {"town": {"type": "string"}}}
TOOL = {"type": "function", "function": {"name": "look", "parameters": SCHEMA}}
BACKGROUND = Request(HELLO.messages, max_tokens=500, is_background=True, schema=SCHEMA)
KEY = "a-key-for-tests"


class Direct(StrictServer):
    name = "openai/chat"


class ThroughLitellm(StrictServer):
    name = "hosted_vllm/chat"


class Hosted(StrictServer):
    name = "deepseek/chat"


def only_on(*servers):
    return pytest.mark.parametrize("server", servers, indirect=True)


# The other APIs have no such option or field. tests/llm/providers covers what they have instead.
chat_completions_only = only_on(Direct, ThroughLitellm)


@pytest.fixture(
    params=[Direct, ThroughLitellm, Hosted, AsAnthropic, AsGemini, AsResponses, AsOllama]
)
def server(request):
    with request.param() as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def ask(server, updates, monkeypatch):
    """Calls with the same settings go to the same model, which keeps what it has learnt."""
    monkeypatch.setenv("MY_KEY", KEY)
    models = {}

    async def ask(sent=HELLO, report=updates.append, **settings):
        defaults = {"api_base": server.url, "api_key_env": "MY_KEY", "context_window": 8192}
        whole = ModelSettings(name=server.name, **defaults | settings)
        if isinstance(server, AsResponses):  # With an api_base it would be a server of one's own.
            monkeypatch.setenv("OPENAI_API_BASE", whole.api_base)
            whole = whole.model_copy(update={"api_base": None})
        model = models.setdefault(repr(whole), connect(whole))
        await model.prepare(lambda _: None)
        return await complete_with_retries(model, sent, report)

    yield ask
    for model in models.values():
        await model.close()


async def test_text_streams_in_pieces_with_usage(ask, server, updates):
    text = "こんにちは、line\u2028separator and a longer tail"
    server.script(Say(text, cached=3))
    reply = await ask()
    pieces = [update.text for update in updates if isinstance(update, Delta)]
    assert reply.text == "".join(pieces) == text
    assert len(pieces) > 1
    assert reply.usage.input_tokens == 4
    assert reply.usage.cached_tokens == (0 if isinstance(server, AsOllama) else 3)
    assert {KEY, f"Bearer {KEY}"} & set(server.headers[0].values())


async def test_a_listener_can_end_the_stream(ask, server):
    def enough(update):
        raise UsageError("Enough")

    server.script(Say("On and on and on", pause=threading.Event()))
    with pytest.raises(UsageError, match="Enough"):
        await ask(report=enough)
    assert len(server.sent()) == 1


async def test_parallel_tool_calls_are_assembled(ask, server):
    server.script(Say(calls=[("look", {"query": "猫 one"}), ("look", {"query": "two"})]))
    reply = await ask(Request(HELLO.messages, [TOOL]))
    assert [json.loads(call.arguments)["query"] for call in reply.tool_calls] == ["猫 one", "two"]
    assert [call.id for call in reply.tool_calls] == ["call_1_0", "call_1_1"]
    assert server.requests[0]["tools"][0]["function"]["name"] == "look"


@pytest.mark.parametrize(
    "step",
    [
        Say("Four.", reasoning="Two and two."),
        Say("<think>Two and two.</think>\n\nFour."),
        Say("Two and two.</think>\n\nFour."),
        Say("Two and two.</think>Four."),
    ],
)
async def test_reasoning_is_kept_apart(ask, server, step):
    server.script(step)
    reply = await ask()
    assert (reply.reasoning, reply.text) == ("Two and two.", "Four.")


@pytest.mark.parametrize(
    "text",
    [
        "The tag `</think>` ends a thought.",
        "It ends with </think> as a rule.",
        "So:\n```\nhmm\n</think>\n```",
        "It looks like <think>this</think>\nin the raw text.",
    ],
)
async def test_a_reply_about_the_closing_tag_stays_whole(ask, server, text):
    server.script(text)
    assert (await ask()).text == text


async def test_once_a_lone_closing_tag_is_seen_thought_streams_as_thought(ask, server, updates):
    server.script("Hmm.</think>One.", "Two and two, then.</think>Four.", "No thought this time.")
    await ask()
    updates.clear()
    await ask()
    assert "".join(update.text for update in updates if isinstance(update, Delta)) == "Four."
    reply = await ask()
    assert (reply.text, reply.reasoning) == ("No thought this time.", "")


@pytest.mark.parametrize(
    ("taken", "tried"),
    [
        ("json_schema", ["json_schema"]),
        ("json_object", ["json_schema", "json_object"]),
        (None, ["json_schema", "json_object", None]),
    ],
)
@chat_completions_only
async def test_json_falls_back_to_what_the_server_takes_once(ask, server, taken, tried):
    def format_of(request):
        return request.get("response_format", {}).get("type")

    refusal = refuse(400, "This response_format type is unavailable now")
    server.defaults["chat"] = lambda request: Say("{}") if format_of(request) == taken else refusal
    assert [(await ask(BACKGROUND)).text for _ in range(2)] == ["{}", "{}"]
    assert [format_of(request) for request in server.requests] == [*tried, taken]
    assert ('"town"' in server.last) == (taken != "json_schema")


@chat_completions_only
async def test_a_refusal_for_another_cause_changes_no_capability(ask, server):
    server.defaults["chat"] = lambda request: refuse(400, "The moon is wrong")
    with pytest.raises(ModelError, match="moon"):
        await ask(BACKGROUND)
    server.script("{}")
    await ask(BACKGROUND)
    assert server.requests[-1] == server.requests[0]


@pytest.mark.parametrize("tried", [["none"], ["none", "low"], ["none", "low", None]])
@chat_completions_only
async def test_background_thinking_is_as_low_as_the_server_takes(ask, server, tried):
    server.script(*[refuse(400, "Invalid value for reasoning_effort")] * (len(tried) - 1))
    for request in (BACKGROUND, BACKGROUND, HELLO):
        await ask(request, reasoning_effort="high")
    efforts = [request.get("reasoning_effort") for request in server.requests]
    assert efforts == [*tried, tried[-1], "high"]
    assert server.requests[-2]["response_format"]["type"] == "json_schema"


async def test_a_filtered_reply_runs_no_call_and_gives_background_work_no_text(ask, server):
    server.script(*[Say("Half of", [("look", {})], finish="content_filter")] * 2)
    reply = await ask(Request(HELLO.messages, [TOOL]))
    assert (reply.text, reply.tool_calls, reply.refused) == ("Half of", (), True)
    if not isinstance(server, AsAnthropic | AsGemini):  # Their background calls are litellm's.
        assert (await ask(BACKGROUND)).text == ""


async def test_a_reply_at_the_length_limit_says_so(ask, server):
    server.script(Say("And then", finish="length"))
    assert (await ask()).hit_length


async def test_a_wrong_key_is_named_not_shown_and_not_retried(ask, server):
    server.script(refuse(401, f"Incorrect API key provided: {KEY}"))
    with pytest.raises(ModelError, match=r"refused the API key.*\$MY_KEY") as error:
        await ask()
    assert KEY not in str(error.value)
    assert len(server.requests) == 1


async def test_a_missing_key_names_its_variable(ask):
    with pytest.raises(UsageError, match="export OTHER_KEY="):
        await ask(api_key_env="OTHER_KEY")


async def test_a_rate_limit_waits_as_long_as_the_server_asks(ask, server, updates):
    server.script(refuse(429, "slow down", Retry_After="0.07"), "Now.")
    assert (await ask()).text == "Now."
    assert any("0.07 s" in update.text for update in updates if isinstance(update, Activity))


async def test_a_very_long_retry_after_is_reported_instead(ask, server):
    server.script(refuse(429, "slow down", Retry_After="3600"))
    with pytest.raises(ModelError, match="rate limited"):
        await ask()
    assert len(server.requests) == 1


async def test_server_errors_get_three_attempts_in_all(ask, server):
    server.defaults["chat"] = lambda request: refuse(500, "boom")
    with pytest.raises(ModelError, match=r"server error.*boom"):
        await ask()
    assert len(server.requests) == 3


async def test_a_dead_server_is_named(ask, server, dead_address):
    where = server.name if isinstance(server, AsResponses) else dead_address
    with pytest.raises(ModelError, match=f"Cannot connect.*{where}.*running"):
        await ask(api_base=dead_address)


async def test_a_stream_cut_after_some_text_is_not_repeated(ask, server):
    server.script(Say("The first half of", cut=True))
    with pytest.raises(ModelError, match="cut mid-reply"):
        await ask()
    assert len(server.requests) == 1


@only_on(Direct)
@pytest.mark.parametrize("reason", ["error", "abort", "insufficient_system_resource"])
async def test_a_reply_that_the_server_gave_up_on_is_not_taken_as_whole(ask, server, reason):
    server.script(Say("The first half of", finish=reason))
    with pytest.raises(ModelError, match="cut mid-reply"):
        await ask()


@pytest.mark.parametrize("reason", ["length", "model_length", "max_tokens"])
@chat_completions_only
async def test_each_name_for_the_length_limit_is_known(ask, server, reason):
    server.script(Say("The first half of", finish=reason))
    assert (await ask()).hit_length


async def test_a_stream_cut_inside_a_tool_call_is_tried_again(ask, server):
    server.script(Say(calls=[("look", {"query": "x"})], cut=True), "Fine.")
    reply = await ask(Request(HELLO.messages, [TOOL]))
    assert (reply.text, reply.tool_calls) == ("Fine.", ())


@pytest.mark.parametrize("moment", ["gate", "pause"])
async def test_a_stall_ends_at_the_timeout(ask, server, moment):
    server.script(Say("Well", **{moment: threading.Event()}))
    with pytest.raises(ModelError, match="sent nothing"):
        await ask(timeout=0.5)


@pytest.mark.parametrize("keep_alive", [": ping\n\n", sse({}), sse({"content": "\n"})])
@pytest.mark.parametrize("start", ["", sse({"content": "Well"})], ids=["at once", "mid-reply"])
async def test_keep_alives_do_not_put_off_the_timeout(ask, server, start, keep_alive):
    server.script(Endless(keep_alive, start, seconds_apart=0.02))
    with pytest.raises(ModelError, match=r"sent nothing for 0\.3 s"):
        await ask(timeout=0.3)


@only_on(Direct, ThroughLitellm, AsAnthropic)
async def test_the_timeout_is_for_a_pause_and_not_for_the_whole_reply(ask, server):
    await ask()  # The first call loads modules.
    server.script(Say("Slowly " * 30, drip=0.05))
    assert (await ask(timeout=1)).text == "Slowly " * 30


@pytest.mark.parametrize(
    "delta",
    [
        {"content": "また" * 20_000},
        {"reasoning_content": "hm" * 20_000},
        {"tool_calls": [{"index": 0, "id": "a", "function": {"arguments": "[" * 40_000}}]},
    ],
    ids=["text", "reasoning", "tool call"],
)
async def test_a_reply_that_never_ends_is_stopped_at_the_limit(ask, server, delta):
    if "tool_calls" in delta and isinstance(server, AsGemini | AsOllama):
        pytest.skip("Their calls come whole.")
    server.script(Endless(sse(delta), seconds_apart=0.001))
    with pytest.raises(ModelError, match="limit of 1,000,000 characters"):
        await ask(Request(HELLO.messages, [TOOL]))
    assert len(server.requests) == 1


@only_on(Direct)
@pytest.mark.parametrize(
    "options", [{}, {"content_type": "application/json"}, {"status": 500}], ids=str
)
async def test_a_line_that_never_ends_is_stopped_at_the_limit(ask, server, options):
    server.script(Endless("x" * 100_000, 'data: {"', **options))
    with pytest.raises(ModelError, match="limit of 1,000,000 characters"):
        await ask()


@chat_completions_only
async def test_a_finished_reply_is_used_though_its_stream_stays_open(ask, server):
    await ask()
    server.script(Endless(": ping\n\n", sse({"content": "Done."}) + sse({}, "stop"), 0.02))
    assert (await ask(timeout=1)).text == "Done."


async def test_malformed_chunks_are_an_error(ask, server):
    broken = Raw(200, 'data: {"choices": [{"del\n\n', {"Content-Type": "text/event-stream"})
    server.defaults["chat"] = lambda request: broken
    with pytest.raises(ModelError, match=r"[Tt]ry again"):
        await ask()


async def test_an_overflow_carries_the_servers_numbers(ask):
    with pytest.raises(ContextTooLong) as error:
        await ask(Request([{"role": "user", "content": "word " * 9000}]))
    assert error.value.window == 8192
    assert 9000 <= error.value.counted < 9100


async def test_a_refusal_of_tools_is_recognised(ask, server):
    server.script(refuse(400, "gemma does not support tools"))
    with pytest.raises(ToolsRejected):
        await ask(Request(HELLO.messages, [TOOL]))


@pytest.mark.parametrize(
    ("extra", "flaw"),
    [
        ({"role": "system", "content": "again"}, "system message"),
        ({"role": "tool", "tool_call_id": "x", "content": "orphan"}, "without its call"),
    ],
)
@chat_completions_only
async def test_the_server_really_is_strict(ask, server, extra, flaw):
    with pytest.raises(ModelError, match=flaw):
        await ask(Request([*HELLO.messages, extra]))
    server.violations.clear()
