import json

import pytest

from hermesish.text import mask_secrets

HEX = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
KEY = "sk-Zy9Xw8Vu7Ts6Rq5Po4Nm3Lk2"
LABELLED = [
    "API key: {}",
    "My API key is {}",
    "**API Key:** `{}`",
    "APIキー：{}です",
    "ＡＰＩキーは「{}」",
    "アクセストークン：　{}",
    "パスワードは{}。",
    "the token `{}` works",
    "api_key = '{}'",
    'export STRIPE_KEY="{}"',
    '{{"client_secret": "{}"}}',
    "deploy --token {} now",
    "token:\n  {}",
    "token: \x1b[1;32m{}",
    "Authorization: Bearer {}",
    "Authorization: Basic {}",
    "curl -s -u me:{} example.com",
]
CASES = [
    *((text, HEX) for text in LABELLED),
    *((text, KEY) for text in ("a\n{}", "a\t{}", "鍵は{}です", "\x1b[31m{}\x1b[0m", "`{}`")),
    ("postgres://app:{}@db:5432/main", "hunter2"),
    ("redis://:{}@db", "p@ss!"),
    ("password: {}", "Xk9#mP2$vL8@qR5!wN3z"),
    ("found {}", f"sk-\x1b[m\x1b[K{KEY[3:]}"),
]


@pytest.mark.parametrize(("text", "secret"), CASES)
def test_a_secret_is_masked_as_text_and_inside_json(text, secret):
    before, after = text.format(secret), text.format("[secret]")
    assert mask_secrets(before) == after == mask_secrets(after)
    for _ in range(2):
        before, after = json.dumps({"command": before}), json.dumps({"command": after})
        assert mask_secrets(before) == after


@pytest.mark.parametrize(
    "text",
    [
        f"commit {HEX}",
        "sort_key=created_at_2026_descending",
        "the secret project-phoenix-2027 starts in May",
        "token = fetch_token_v2(request)",
        "http://localhost:8080/users/me@example.com",
        "ssh://git@example.com:22/app.git",
        "postgres://app:${PASSWORD}@db",
        "パスワードは忘れました。ＡＰＩキー：未設定",
        "C:\\new\\task-management-system-2026 \x1b[0m",
    ],
)
def test_other_text_is_left_as_it_is(text):
    assert mask_secrets(text) == text
