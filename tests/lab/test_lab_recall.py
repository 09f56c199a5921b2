import json

import pytest

from hermesish.cli.commands.lab import retrieval
from hermesish.lab.retrieval.datasets import EVERYDAY, find_datasets
from hermesish.lab.training import probing, weights
from tests.support import json_lines, run


def write(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, records)))


def write_dataset(folder, texts, probes):
    """One session for each text."""
    chat = [{"session": text, "time": "2026-01-01", "role": "user", "text": text} for text in texts]
    write(folder / "a.chat.jsonl", chat)
    write(folder / "a.probes.jsonl", probes)
    return folder


def measure(*arguments):
    return json_lines(run("lab", "recall", *arguments, "--json").stdout)


def test_recall_at_k_is_the_mean_share_of_the_evidence(tmp_path):
    probes = [{"query": "walrus", "evidence": [0, 1]}, {"query": "otter", "evidence": [2]}]
    folder = write_dataset(tmp_path / "sea", ["walrus", "narwhal", "otter"], probes)
    figures = measure(folder, "--signals")
    values = {row["measure"]: row["value"] for row in figures if row["without"] is None}
    assert (values["recall@5"], values["recall@10, several messages"]) == (0.75, 0.5)
    assert {"words", "context", "date"} <= {row["without"] for row in figures}


def test_recall_probes_count_the_right_message_and_any_false_positive(tmp_path):
    kiln = "my pottery kiln is overheating again"
    probes = [
        {"kind": "mention", "query": kiln, "evidence": [0]},
        {"kind": "mention", "query": kiln, "evidence": [1]},  # It recalls another message.
        {"kind": "cue", "query": kiln, "evidence": [0], "now": "2025-06-01"},  # Not said yet.
        {"kind": "unrelated", "query": kiln, "evidence": []},
        *(
            {"kind": "unrelated", "query": text, "evidence": []}
            for text in ("Thanks", "Sort a list", "Hello")
        ),
    ]
    texts = ["My pottery kiln is overheating", "I adopted a tortoise"]
    figures = measure(write_dataset(tmp_path / "studio", texts, probes))
    values = {row["measure"]: (row["value"], row["probes"]) for row in figures}
    assert values == {"mentions": (0.5, 2), "cues": (0, 1), "unrelated": (0.25, 4)}


def test_with_no_folder_it_measures_the_bundled_chats_and_marks_the_training_probes(home):
    figures = {row["measure"]: row for row in measure()}
    probes = [probe for dataset in find_datasets(EVERYDAY) for probe in dataset.probes]
    for name, kind in (("mentions", "mention"), ("unrelated", "unrelated")):
        assert figures[name]["probes"] == sum(probe.kind == kind for probe in probes)
        assert 0 < figures[name]["held_out_probes"] < figures[name]["probes"]
    assert not (home / "workspace").exists()


def test_a_folder_without_probes_is_named(tmp_path):
    done = run("lab", "recall", tmp_path)
    assert (done.returncode, "probes.jsonl" in done.stderr) == (2, True)


def test_the_regressions_recover_known_weights():
    import numpy as np

    from hermesish.lab.training.regression import listwise, logistic

    rng, true = np.random.default_rng(0), np.array([2.0, -1.0])
    inputs = rng.normal(size=(400, 2))
    probabilities = 1 / (1 + np.exp(-inputs @ true))
    assert logistic(inputs, probabilities, np.ones(400), 1e-6) == pytest.approx(true, abs=0.01)
    groups = inputs.reshape(40, 10, 2)
    lists = [(rows, np.exp(rows @ true) / np.exp(rows @ true).sum()) for rows in groups]
    assert listwise(lists, 1e-6) == pytest.approx(true, abs=0.01)


@pytest.mark.xdist_group("embeddings")
def test_fitted_weights_work_on_text_that_they_were_not_fitted_on(
    embeddings, workspace, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(probing, "_message_ranges", lambda dataset: [None])  # For speed.
    monkeypatch.setattr(weights, "_NEWS_STEP", 12)
    probes = [{"query": "walrus", "evidence": [0]}]
    folder, output = write_dataset(tmp_path / "sea", ["walrus"], probes), tmp_path / "new.json"
    retrieval.fit(folder, output)
    assert measure(folder, "--words", "--weights", output)[0]["value"] == 1

    store("My pottery kiln is overheating")
    store("I adopted a tortoise")
    fitted = workspace.with_settings({"recall": {"weights": str(output)}})
    (hit,) = fitted.recall("my pottery kiln is overheating again")
    assert hit.text == "My pottery kiln is overheating"
    assert fitted.search("kiln")[0].score != workspace.search("kiln")[0].score
    assert fitted.recall("Write a function that sorts a list") == []


def test_what_is_in_the_request_is_measured_from_the_lines_that_are_sent(tmp_path):
    texts = ["The kiln cracked a vase", "Kiln trouble ruined my mugs", "A bowl exploded"]
    asked = {"query": "How many times has my kiln failed?", "now": "2026-02-01"}
    probes = [
        asked | {"kind": "count", "form": "how-many", "evidence": [0, 1, 2]},
        asked | {"kind": "update", "evidence": [1]},
        asked | {"kind": "work", "evidence": [2]},
    ]
    folder = write_dataset(tmp_path / "pots", texts, probes)
    values = {row["measure"]: row["value"] for row in measure(folder)}
    assert values["occasions in the request, how-many"] == pytest.approx(2 / 3, abs=0.001)
    assert values["implicit, update and work, in the request"] == 0.5
