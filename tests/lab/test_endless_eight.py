import json

import pytest

from hermesish.lab.recording import SAMPLES
from tests.support import json_lines, run
from tests.support.server import Say, all_text


@pytest.mark.parametrize("language", ["en", "ja"])
def test_only_the_default_shows_the_model_the_right_count(language):
    loops = json_lines(
        run("lab", "endless-eight", "--loops", 5, "--lang", language, "--json").stdout
    )
    counts = {
        name: [loop["count_shown"] for loop in loops if loop["condition"] == name]
        for name in ("no memory", "top five", "default")
    }
    assert counts == {"no memory": [0] * 5, "top five": [0] * 5, "default": [0, 0, 2, 3, 4]}
    assert {
        key: loops[-1][key] for key in ("records", "events", "outings_counted_right", "noticed")
    } == {
        "records": 10,
        "events": 50,
        "outings_counted_right": 10,
        "noticed": None,
    }


def test_the_script_never_mentions_homework():
    for summer in map(json.loads((SAMPLES / "summer.json").read_bytes()).get, ("en", "ja")):
        script = str([value for key, value in summer.items() if key != "homework"])
        assert not any(word in script for word in summer["homework"].split("|"))


def test_a_models_conclusions_are_reported_separately_under_its_name(server):
    def scripted(request):
        return Say("This has repeated." if " times, " in all_text(request) else "Lovely.")

    server.defaults["chat"] = scripted
    shown = run("lab", "endless-eight", "--loops", 3, "--answer").stdout
    before, _, after = shown.partition("What openai/chat concluded")
    assert "Right count" in before
    assert after.split("\n")[1].split()[3:] == ["0", "of", "3", "0", "of", "3", "1", "of", "3"]


def test_without_the_count_the_same_outings_are_still_recalled():
    options = ("--loops", 4, "--outings", 2, "--conditions", "no-count,default", "--json")
    last = {
        loop["condition"]: loop for loop in json_lines(run("lab", "endless-eight", *options).stdout)
    }
    assert {name: loop["count_shown"] for name, loop in last.items()} == {
        "no count": 0,
        "default": 3,
    }
    assert last["no count"]["hits"] > 0 and last["default"]["events"] == 8


@pytest.mark.parametrize("language", ["en", "ja"])
def test_retellings_in_other_words_get_no_count_and_a_question_finds_some(language):
    options = ("--varied", "--loops", 5, "--lang", language, "--conditions", "no-memory,default")
    loops = json_lines(run("lab", "endless-eight", *options, "--json").stdout)
    assert {loop["count_shown"] for loop in loops} == {0}
    assert loops[4]["tellings_shown_if_asked"] == 0
    assert 0 < loops[9]["tellings_shown_if_asked"] < 40
