"""How a provider's error responses are sorted and quoted."""

import json

import pytest

from hermesish.config import ModelSettings
from hermesish.llm.errors import RateLimited, ToolsRejected, from_status


def error_for(status, body, **headers):
    body = body if isinstance(body, str) else json.dumps({"error": body})
    return from_status(ModelSettings(name="some/model"), status, body, headers, None)


@pytest.mark.parametrize(
    "message",
    [
        "registry.ollama.ai/library/gemma:2b does not support tools",
        "`tool calling` is not supported with this model",
        "Unsupported parameter: 'tools' is not supported with this model.",
        "Function calling is not enabled for models/gemma-3-27b-it",
        "This model doesn't support function calling",
        "No endpoints found that support tool use.",
        "tools param requires --jinja flag",
        '"auto" tool choice requires --enable-auto-tool-choice',
    ],
)
def test_a_lack_of_tools_is_recognised(message):
    assert isinstance(error_for(400, {"message": message}), ToolsRejected)


@pytest.mark.parametrize(
    "message",
    [
        "Function tools with reasoning_effort are not supported for this model.",
        "Invalid schema for function read_file: oneOf is not supported",
        "Parallel tool calls are not supported",
        "This model does not support tool_choice",
        "This model does not support tools with structured output",
        "Function calling with a response mime type: 'application/json' is unsupported",
    ],
)
def test_another_complaint_about_tools_does_not_switch_them_off(message):
    assert not isinstance(error_for(400, {"message": message}), ToolsRejected)


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("See billing. Please try again in 1m2.5s.", 62.5),
        ("See billing. Please try again in 450ms.", 0.45),
        ("Check your plan and billing details. Please retry in 21.5s.", 21.5),
        ("RESOURCE_EXHAUSTED: check your plan and billing details.", None),
    ],
)
def test_a_rate_limit_names_its_wait(message, seconds):
    error = error_for(429, {"message": message})
    assert isinstance(error, RateLimited)
    assert error.retry_after == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("status", "problem"),
    [
        (429, {"message": "You exceeded your current quota.", "code": "insufficient_quota"}),
        (429, {"message": "You exceeded your current quota, please check your billing details."}),
        (429, {"message": "Your prepayment credits are depleted", "status": "RESOURCE_EXHAUSTED"}),
        (400, {"message": "Your credit balance is too low."}),
        (402, {"message": "Insufficient Balance"}),
    ],
)
def test_an_empty_account_is_not_tried_again(status, problem):
    error = error_for(status, problem)
    assert ("out of credit" in str(error), error.retry) == (True, False)


@pytest.mark.parametrize(
    "body",
    [
        "<html><head><title>Gateway is down</title></head><body>…</body></html>",
        '[{"error": {"message": "Gateway is down"}}]',
        '{"detail": "Gateway is down"}',
        {"message": "Provider returned error", "metadata": {"raw": '{"error": "Gateway is down"}'}},
    ],
)
def test_only_the_words_of_an_error_are_quoted(body):
    assert "(HTTP 502: Gateway is down)" in str(error_for(502, body))
