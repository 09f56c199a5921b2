from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish.nlp.corrections import find_correction
from hermesish.permissions.patterns import Call
from hermesish.rules.suggestions import suggest_patterns

# Model-written. A line starts with + for a correction, and with - for a look-alike.
EXAMPLES = (Path(__file__).parent / "corrections.txt").read_text(encoding="utf-8").splitlines()


def test_corrections_are_noticed_and_look_alikes_are_not():
    assert [line for line in EXAMPLES if bool(find_correction(line[2:])) != (line[0] == "+")] == []


@pytest.mark.parametrize(
    ("message", "rule"),
    [
        ("no, we use uv here", "We use uv here."),
        ("Ugh, why do you keep using pip?", "Stop using pip."),
        ("I told you not to add comments!! Now try again.", "Do not add comments."),
        ("Don’t use pip. Use uv, please.", "Don't use pip. Use uv."),
        ("違う、pipは使わないでって言ったよね？", "pipは使わないで。"),
    ],
)
def test_the_rule_is_the_users_words_without_the_complaint(message, rule):
    assert find_correction(message).text == rule


@pytest.mark.parametrize(
    "message",
    [
        "> Never use pip.\nhm",
        "```\nNever use pip.\n```",
        "Sam wrote: Never use pip.",
        'The page has "Stop. Never use pip here."',
        "Here is the mail:\n\nHi Haru,\nNever use pip.\nThanks,\nSam",
        "次のメールを読んで：pipは使わないでください。",
        "Never use pip. " + "The rest of a long document. " * 30,
    ],
)
def test_quoted_and_pasted_text_is_no_correction(message):
    assert find_correction(message) is None


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("don't use pip", "Stop using pip!", True),
        ("pipは使わないで", "never use pip", True),
        ("no, we use uv here", "use uv, not pip", True),
        ("絵文字はやめて", "絵文字は使わないでください", True),
        ("use pip, not uv", "use uv, not pip", False),
        ("don't use pip", "don't use npm", False),
        ("don't add comments", "don't add emojis", False),
    ],
)
def test_the_same_correction_in_other_words(one, other, same):
    assert find_correction(one).is_same_as(find_correction(other)) == same


PIP = ["shell(pip *)", "shell(pip3 *)"]


@pytest.mark.parametrize(
    ("call", "message", "patterns"),
    [
        ("pip install x", "no, we use uv here", ["shell(pip install*)", "shell(pip3 install*)"]),
        ("cd a && python -m pip install x", "Use uv, not pip", PIP),
        ("ls", "pipは使わないで", PIP),
        ("uv pip install x", "don't use pip to install packages", PIP),
        ("npm test", "いや、うちではpnpmを使ってる", ["shell(npm *)"]),
        ("git push", "don't push", ["shell(git push*)"]),
        ("git push", "プッシュしないで", ["shell(git push*)"]),
        ("git push origin main", "never push to main", ["shell(git push* main*)"]),
        ("git push -f", "never force push", ["shell(git push* -f*)", "shell(git push* --force*)"]),
        ("git commit --no-verify", "don't use --no-verify", ["shell(git* --no-verify*)"]),
        ("sudo make install", "dont use sudo", ["shell(sudo *)"]),
        ("ls", "never run `git reset --hard`", ["shell(git reset* --hard*)"]),
        ("edit_file a/gen/b.py", "don't touch gen", ["edit_file(a/gen/*)", "write_file(a/gen/*)"]),
        ("read_file .env", ".envは読まないで", ["read_file(.env)"]),
        ("fetch_url http://a.example/b", "stop citing a.example", ["fetch_url(a.example)"]),
        # Each of these would forbid more than was said.
        ("git commit -m x", "don't commit without asking", []),
        ("git commit -m x", "勝手にコミットしないで", []),
        ("git push", "don't push, unless I ask", []),
        ("git push", "When the tests fail, don't push", []),
        ("git add .", "don't add comments", []),
        ("pytest", "use uv run pytest instead of pytest", []),
        ("ls", "no, we use uv here", []),
        ("uv pip install x", "no, we use uv here", []),
        ("edit_file a.py", "don't change the signatures in a.py", []),
    ],
)
def test_a_pattern_covers_what_was_said_and_no_more(call, message, patterns):
    tool, _, subject = call.partition(" ")
    made = Call(tool, subject, Path.cwd()) if "_" in tool else Call("shell", call, Path.cwd())
    assert suggest_patterns(find_correction(message), [made]) == patterns


WORDS = sorted({word for line in EXAMPLES for word in line.split()} | {"`", "\n", '"', "\ud800"})


@given(st.lists(st.sampled_from(WORDS), max_size=8))
def test_any_message_gives_one_line_or_nothing(words):
    if correction := find_correction("no, don't use " + " ".join(words)):
        patterns = suggest_patterns(correction, [Call("shell", " ".join(words), Path.cwd())])
        assert "\n" not in "".join([correction.text, *patterns])
