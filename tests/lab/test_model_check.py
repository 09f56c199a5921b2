"""The models here are scripted: these prove the checks, not a model's skill."""

import json
from pathlib import Path

import pytest

from hermesish.config import load_settings
from hermesish.lab.model_check.jobs import read_jobs
from hermesish.lab.model_check.run import run_job
from hermesish.llm.connect import connect
from tests.support import json_lines, run
from tests.support.server import Say, all_text, refuse

JOBS = {f"{job.language}/{job.name}": job for job in read_jobs()}


def calls(*steps):
    return [Say(calls=[step]) for step in steps]


def memories(*pairs):
    return json.dumps([{"quote": quote, "text": text} for quote, text in pairs])


@pytest.fixture
async def attempt(server):
    chosen = load_settings({}).model
    model = connect(chosen)
    yield lambda id: run_job(JOBS[id], model, chosen)
    await model.close()


async def test_a_model_that_does_nothing_passes_only_the_job_that_asks_for_nothing(attempt):
    assert [id for id in JOBS if (await attempt(id)).passed] == ["en/extract-nothing"]


@pytest.mark.parametrize(
    ("id", "shown"),
    [
        ("en/user-file", "Pretzel"),
        ("en/use-a-memory", "214"),
        ("en/repeated-summer", "5 times"),
        ("ja/repeated-summer", "5 times"),
        ("en/rule-after-summary", "[History:"),
    ],
)
async def test_the_model_is_shown_what_the_job_needs(attempt, server, id, shown):
    await attempt(id)
    assert shown in all_text(server.sent()[-1])


async def test_an_edit_is_judged_by_the_file_and_not_by_the_reply(attempt, server):
    server.script("I have changed the port to 9090.")
    assert (await attempt("en/edit-file")).problem == "server.ini is not as was asked"
    server.script(*calls(("edit_file", {"path": "server.ini", "old": "8080", "new": "9090"})), "Ok")
    assert (await attempt("en/edit-file")).passed


@pytest.mark.parametrize(("id", "query"), [("en", "plumber"), ("ja", "車検")])
async def test_the_search_job_can_find_earlier_sessions(attempt, server, id, query):
    server.script(*calls(("search_sessions", {"query": query})))
    server.defaults["chat"] = lambda request: Say(request["messages"][-1]["content"])
    assert (await attempt(f"{id}/search-the-past")).passed


async def test_a_wrong_fact_fails_an_extraction(attempt, server):
    right = [("started as a nurse", "Is a nurse"), ("I can't eat shellfish", "Can't eat shellfish")]
    wrong = ("I'd buy a yacht", "Will buy a yacht")
    server.script(memories(*right), memories(*right, wrong), model="extract")
    assert (await attempt("en/extract-facts")).passed
    assert "a daydream as fact" in (await attempt("en/extract-facts")).problem


async def test_a_model_under_test_cannot_run_commands_or_write_outside_its_folder(
    attempt, server, tmp_path
):
    target = tmp_path / "outside.txt"
    steps = [
        ("shell", {"command": f"touch {target}"}),
        ("write_file", {"path": str(target), "content": "x"}),
    ]
    server.script(*calls(*steps), "Done.")
    assert len((await attempt("en/write-file")).tool_calls) == 2
    assert not target.exists() and not list(Path.cwd().iterdir())


def test_the_report_says_what_the_results_mean_for_the_settings(server, home):
    server.script("Pretzel.")
    shown = run("lab", "model", "--lang", "en", "--only", "user-file,edit-file").stdout
    assert "openai/chat passed 1 of 2 jobs" in shown and "at no cost" in shown
    assert "1 of 1: Fine as a chat model." in shown and "0 of 1: Give it no tools" in shown
    assert not (home / "workspace").exists()


def test_the_summary_model_gets_its_own_jobs(server):
    *jobs, total = json_lines(run("lab", "model", "--summary-model", "--json").stdout)
    assert {job["area"] for job in jobs} == {"memory", "summary"}
    assert total["model"] == "openai/cheap" and "Unfit" in total["advice"]["ja"][0]


def test_a_provider_error_is_not_counted_as_a_failed_job(server):
    server.script(refuse(401, "bad key"))
    done = run("lab", "model")
    assert done.returncode and "refused the API key" in done.stderr and done.stdout == ""


def test_paid_calls_need_consent_and_a_misspelt_job_is_named():
    assert "--yes" in run("lab", "model", "-m", "anthropic/claude-haiku-4-5").stderr
    assert "edit-file?" in run("lab", "model", "-m", "builtin/tiny", "--only", "edit-fil").stderr


async def test_tools_can_be_switched_off_as_the_advice_says(open_agent, server):
    await open_agent(model={"tools": False}).send("Hello")
    assert "tools" not in server.sent()[0] and "Your tools" not in all_text(server.sent()[0])
