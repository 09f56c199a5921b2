import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from hermesish.config import load_settings
from hermesish.errors import UsageError
from hermesish.lab.compression.replay import Experiment, replay
from hermesish.lab.costs import DEFAULT_PRICING_MODEL, CostMeter
from hermesish.lab.probes import Probe
from hermesish.lab.recording import SAMPLES, from_file
from hermesish.llm import model_table, tokens
from hermesish.llm.types import Request
from hermesish.schema.events import Message, ToolCall
from hermesish.store.chat_file import read_chat
from tests.support import chatter, json_lines, run
from tests.support.server import Say

CLEAN = [
    {"session": "a", "time": "2026-01-31T09:00:00+00:00", "role": "user", "text": "京都へ行く"},
    {"session": "a", "time": "2026-01-31T09:00:00+00:00", "role": "assistant", "text": "Good."},
]


def write(name, records):
    Path(name).write_text(
        "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    )
    return Path(name)


def chat_file(texts, name="chat.jsonl"):
    return write(
        name, [{"role": ("user", "assistant")[n % 2], "text": text} for n, text in enumerate(texts)]
    )


def test_with_no_arguments_it_compares_50_and_80_and_downloads_nothing(hub, home):
    done = run("lab", "compress")
    assert done.returncode == 0
    assert all(
        part in done.stdout for part in ("model-written", "50%", "80%", "Retention", "by turn")
    )
    assert "with recall" in done.stdout
    assert hub.asked == [] and not home.exists()


@pytest.mark.parametrize("language", ["en", "ja"])
def test_extractive_keeps_more_than_truncate_at_the_same_size(language, monkeypatch):
    monkeypatch.setenv("HERMESISH_RECALL__ENABLED", "false")
    done = run("lab", "compress", "--lang", language, "--thresholds", "50%", "--json")
    extractive, truncate = json_lines(done.stdout)
    assert extractive["retention"] > 1.5 * truncate["retention"]
    assert extractive["mean_context"] == pytest.approx(truncate["mean_context"], rel=0.05)
    assert extractive["instructions_kept"] == extractive["instructions"] == 3


def test_runs_repeat_exactly(monkeypatch):
    results = []
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        sample = SAMPLES / "en.chat.jsonl"
        done = run(
            "lab", "compress", sample, "--window", 4096, "--strategies", "extractive", "--json"
        )
        results.append(
            [
                {k: v for k, v in result.items() if "seconds" not in k}
                for result in json_lines(done.stdout)
            ]
        )
    assert results[0] == results[1] and results[0][0]["retention"] > 0


async def test_retention_is_the_share_of_past_evidence_in_the_request():
    texts = ["The first fact.", "Fine."] + [chatter(seed, 200) for seed in range(38)]
    recording = from_file(chat_file(texts))
    probes = [Probe("question", "early", (0,)), Probe("question", "both ends", (0, 38))]
    experiment = Experiment(recording, probes, load_settings(), 16_384, DEFAULT_PRICING_MODEL)
    assert (await replay(experiment, 0.5, "off", lambda: None)).retention == 1
    # The second probe counts in the last of ten turns only, with half of its evidence.
    assert (await replay(experiment, 0.1, "truncate", lambda: None)).retention == 0.25 / 10


def test_an_answer_counts_in_a_summary_as_whole_words_only():
    probe = Probe("question", "how many?", (0,), "20")
    assert probe.is_answered_in("we had 20 plots") and not probe.is_answered_in("in 2026")


def test_a_shared_prefix_is_charged_at_the_cache_rate_until_it_expires():
    row, start = model_table.table_row(DEFAULT_PRICING_MODEL), datetime(2026, 1, 1, tzinfo=UTC)
    request = Request([{"role": "user", "content": chatter(1, 6000)}])
    meter = CostMeter(DEFAULT_PRICING_MODEL)
    for minutes in (0, 1, 60):
        meter.add(request, 0, start + timedelta(minutes=minutes))
    size = tokens.count_request(request)
    assert meter.cost == pytest.approx(3 * size * row["input_cost_per_token"])
    rate = 2 * row["cache_creation_input_token_cost"] + row["cache_read_input_token_cost"]
    assert meter.cached_cost == pytest.approx(size * rate)


def test_a_users_session_replays_with_its_tool_output_and_is_left_alone(workspace):
    log = workspace.logs.create()
    for number in range(12):
        log.append(Message(role="user", text=f"Check host db-{number}."))
        log.append(
            Message(role="assistant", text="", tool_calls=(ToolCall(f"c{number}", "shell", "{}"),))
        )
        log.append(Message(role="tool", text=chatter(number, 600), tool_call_id=f"c{number}"))
        log.append(Message(role="assistant", text="It is up."))
    before = log.path.read_bytes()
    results = json_lines(run("lab", "compress", "last", "--thresholds", "0.5", "--json").stdout)
    mask = next(result for result in results if result["strategy"] == "mask")
    assert mask["compressions"] >= 1 and mask["retention"] == 1
    assert log.path.read_bytes() == before and list((workspace.path / "memory").iterdir()) == []


def test_summaries_and_answers_come_from_the_configured_models(server):
    server.defaults["chat"] = lambda request: Say("It was 46.")
    probes = write(
        "probes.jsonl",
        [{"query": "Plots?", "evidence": [0], "answer": answer} for answer in (46, "none")],
    )
    done = run(
        "lab",
        "compress",
        "--probes",
        probes,
        "--strategies",
        "summary",
        "--thresholds",
        "0.5",
        "--answer",
        "--json",
    )
    (result,) = json_lines(done.stdout)
    assert (result["summary_model"], result["answer_model"]) == ("openai/cheap", "openai/chat")
    # The last one may still be running when the chat ends.
    assert len(server.sent("cheap")) - result["compressions"] in (0, 1)
    assert result["fallbacks"] == 0
    assert result["summary_tokens"] > 0 and result["answer_score"] == 0.5
    assert "SCRIPTED-SUMMARY" in server.last


def test_no_paid_call_is_made_without_consent(server, monkeypatch):
    monkeypatch.setenv("HERMESISH_SUMMARY_MODEL__NAME", "openai/gpt-6-luna")
    done = run("lab", "compress")
    assert done.returncode == 2 and "about $" in done.stderr and "--yes" in done.stderr
    assert server.requests == []
    assert (
        run("lab", "compress", "--yes", "--strategies", "summary", "--thresholds", "0.8").returncode
        == 0
    )
    assert server.sent("gpt-6-luna")


def test_the_html_report_is_self_contained_and_escapes_text():
    path = chat_file([chatter(seed, 400) for seed in range(20)], "<b>$x.jsonl")
    assert run("lab", "compress", path, "--html", "report.html").returncode == 0
    page = Path("report.html").read_text()
    assert "&lt;b&gt;$x.jsonl" in page and page.count("<polyline") == 6
    assert "http" not in page and "<script" not in page


@pytest.mark.parametrize(
    "variant",
    [
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp932"),
        lambda text: json.dumps(CLEAN, indent=2).encode(),
        lambda text: text.replace('"text"', '"Content"').replace('"user"', '"User"').encode(),
        lambda text: text.replace('"2026-01-31T09:00:00+00:00"', "1769850000000").encode(),
        lambda text: text.replace("2026-01-31T09:00:00+00:00", "2026/1/31 9:00").encode(),
    ],
)
def test_chat_file_variants_read_like_a_clean_file(variant):
    clean = write("clean.jsonl", CLEAN)
    Path("other.jsonl").write_bytes(variant(clean.read_text()))
    assert list(read_chat(Path("other.jsonl"))) == list(read_chat(clean))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": "01/02/2026"}, "year first"),
        ({"role": "Gina"}, "user or assistant"),
        ({"text": None}, "`text`"),
    ],
)
def test_an_unclear_chat_file_names_the_line_and_the_cause(change, message):
    with pytest.raises(UsageError, match=f"line 2.*{message}"):
        list(read_chat(write("bad.jsonl", [CLEAN[0], CLEAN[1] | change])))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--strategies", "summary"], "needs a model"),
        (["--strategies", "extract"], "Did you mean extractive"),
        (["--thresholds", "0.5,huge"], "share of the window"),
        (["--prices", "nobody/nothing"], "No prices"),
        (["gone.jsonl"], "no file"),
        (["--probes", "far.jsonl"], "no message 9999"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    write("far.jsonl", [{"query": "x", "evidence": [9999]}])
    done = run("lab", "compress", *arguments)
    assert done.returncode == 2 and message in done.stderr
