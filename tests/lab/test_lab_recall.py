import json
import shutil
from pathlib import Path

import pytest

from hermesish.cli.commands.lab import retrieval
from hermesish.lab.retrieval.datasets import EVERYDAY
from hermesish.lab.training import ranker
from tests.support import json_lines, run


def write(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, records)))


def test_recall_at_k_is_the_mean_share_of_the_evidence(tmp_path):
    texts = ["walrus", "narwhal", "otter"]
    write(
        tmp_path / "sea" / "a.chat.jsonl",
        ({"session": it, "time": "2026-01-01", "role": "user", "text": it} for it in texts),
    )
    probes = [{"query": "walrus", "evidence": [0, 1]}, {"query": "otter", "evidence": [2]}]
    write(tmp_path / "sea" / "a.probes.jsonl", probes)
    figures = json_lines(run("lab", "recall", tmp_path / "sea", "--json", "--signals").stdout)
    whole = {it["measure"]: it["value"] for it in figures if it["without"] is None}
    assert (whole["recall@5"], whole["recall@10, several messages"]) == (0.75, 0.5)
    assert {"words", "context", "date"} <= {it["without"] for it in figures}


def test_with_no_folder_it_measures_the_bundled_chats(home):
    figures = {it["measure"]: it for it in json_lines(run("lab", "recall", "--json").stdout)}
    assert figures["mentions"]["value"] > 0.6
    assert figures["unrelated"]["value"] <= 0.03
    assert not (home / "workspace").exists()


def test_a_folder_without_probes_is_named(tmp_path):
    done = run("lab", "recall", tmp_path)
    assert (done.returncode, "probes.jsonl" in done.stderr) == (2, True)


def test_the_regressions_recover_known_weights():
    import numpy as np

    from hermesish.lab.training.regression import listwise, logistic

    draw, true = np.random.default_rng(0), np.array([2.0, -1.0])
    inputs = draw.normal(size=(400, 2))
    chances = 1 / (1 + np.exp(-inputs @ true))
    assert logistic(inputs, chances, np.ones(400), 1e-6) == pytest.approx(true, abs=0.01)
    lists = [(it, np.exp(it @ true) / np.exp(it @ true).sum()) for it in inputs.reshape(40, 10, 2)]
    assert listwise(lists, 1e-6) == pytest.approx(true, abs=0.01)


@pytest.mark.xdist_group("embeddings")
def test_fitted_weights_can_be_measured(embeddings, tmp_path, monkeypatch):
    monkeypatch.setattr(ranker, "_sizes", lambda dataset: [None])  # One size is enough here.
    (tmp_path / "mine").mkdir()
    for file in EVERYDAY.glob("en.*"):
        shutil.copy(file, tmp_path / "mine")
    retrieval.fit(tmp_path / "mine", Path("new.json"))
    shown = run("lab", "recall", tmp_path / "mine", "--words", "--weights", "new.json", "--json")
    assert json_lines(shown.stdout)[0]["held_out"] > 0.5
