"""The extractor here is scripted: these prove the sampling and the measures."""

import json
import re

from tests.lab.test_lab_recall import measure, write_dataset
from tests.support import run
from tests.support.server import Say


def turn_of(request):
    return re.search(r"\] user: (.*)", request["messages"][-1]["content"])[1]


def test_a_count_is_scored_as_stored_and_as_recalled(tmp_path, server):
    def file_as_event(request):
        event = {"quote": turn_of(request), "text": "kiln overheated", "status": "happened"}
        return Say(json.dumps({"events": [event]}))

    server.defaults["extract"] = file_as_event
    texts = ["My pottery kiln overheated", "The glaze melted onto the shelves"]
    probes = [
        {"kind": "count", "query": query, "evidence": [0, 1], "count": count}
        for query, count in [(texts[0], 2), ("Tortoise", 2), (texts[0], 3), (texts[0], 1)]
    ]
    figures = measure(write_dataset(tmp_path / "studio", texts, probes), "--extract")
    values = {row["measure"]: row["value"] for row in figures}
    assert (values["count exact, stored"], values["count exact, recalled"]) == (0.5, 0.25)


def test_a_sample_is_seeded_and_limits_the_sessions_and_the_probes(tmp_path, server):
    animals = ("walruses", "narwhals", "otters", "puffins", "gannets")
    texts = [f"I photograph {animal} obsessively" for animal in animals]
    probes = [{"kind": "cue", "query": animals[n], "evidence": [n]} for n in range(4)]
    folder = write_dataset(tmp_path / "sea", texts, probes)
    for _ in range(2):
        assert [row["probes"] for row in measure(folder, "--sample", 2)] == [2]
    read = list(map(turn_of, server.sent("extract")))
    assert (len(read), set(read[:2]), texts[4] in read) == (4, set(read[2:]), False)


def test_a_sample_too_small_for_any_probe_is_refused(tmp_path, server):
    folder = write_dataset(tmp_path / "sea", ["a", "b"], [{"query": "a", "evidence": [0, 1]}])
    assert "Raise --sample" in run("lab", "recall", folder, "--sample", 1).stderr
