import json
from datetime import timedelta

import pytest

from hermesish.commands.dispatch import submit
from hermesish.llm import tokens
from tests.support import json_lines, run
from tests.support.server import all_text, text_of

STEPS = [("shell", {"command": f"echo step {number}"}) for number in range(5)]
FAILS = ("shell", {"command": "false"})
DEPLOY = {
    "name": "deploy-lantern",
    "description": "Deploy Lantern to staging",
    "content": "1. make ship",
}


@pytest.fixture
def put(workspace):
    def put(folder, text, encoding="utf-8"):
        path = workspace.path / "skills" / folder / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_bytes(text.encode(encoding))
        return path

    return put


def skill(name, description="Does a thing", body="BODY"):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


async def test_other_agents_skills_drop_in_and_only_their_names_are_in_the_prompt(
    user, put, server, warnings
):
    put(
        "devops/ship",
        "---\nname: ship\ndescription: >\n  Ship it\n  safely\nmetadata:\n  a: [1]\n---\nBODY",
    )
    put("colon", skill("colon", "Use when: it breaks").replace("\n", "\r\n"), "utf-8-sig")
    put("unnamed", "---\ndescription: 請求書を作る\n---\nBODY", "utf-16")
    broken = put("broken", "# No front matter")
    assert await user.call("skill", action="view", name="Ship") == "BODY"
    system = text_of(server.sent()[0]["messages"][0])
    assert "- colon: Use when: it breaks\n- ship: Ship it safely\n- unnamed: 請求書を作る" in system
    assert ("BODY" in system, str(broken) in warnings[0]) == (False, True)


async def test_with_many_skills_recall_picks_the_relevant_one(agent, put, server):
    for number in range(150):
        put(f"a{number}", skill(f"a{number}", f"Handles the generic chore number {number}"))
    put("zz", skill("zz-sourdough", "Bake sourdough bread"))
    await agent.send("Help me bake sourdough")
    system, message = map(text_of, server.sent()[0]["messages"])
    assert ("sourdough" in system, "the skill zz-sourdough" in message) == (False, True)
    assert tokens.count(system) < 700


def test_a_slash_loads_a_skill_and_its_use_is_tracked(put, server):
    put("ship", skill("ship"))
    run("--plain", stdin="/ship to staging\n")
    assert ["BODY" in server.last, server.last.endswith("/ship to staging")] == [True, True]
    (listed,) = json_lines(run("skills", "list", "--json").stdout)
    assert (listed["by"], listed["uses"], listed["failures"]) == ("user", 1, 0)
    run("skills", "remove", "ship")
    assert run("skills", "show", "ship").returncode == 2
    run("history", "undo")
    assert "BODY" in run("skills", "show", "ship").stdout


async def test_the_users_own_skill_is_untouched_and_a_diff_is_proposed(user, put, workspace):
    path = put("deploy-lantern", skill("deploy-lantern"))
    assert "Proposed" in await user.call("skill", action="create", **DEPLOY)
    assert "Proposed" in await user.call(
        "skill", action="patch", name=DEPLOY["name"], old="BODY", new="NEW"
    )
    assert path.read_text() == skill("deploy-lantern")
    assert "-BODY\n+NEW" in workspace.file_history.diff_of(
        workspace.file_history.list_changes()[-1].change
    )


@pytest.mark.parametrize(
    ("turns", "learns"),
    [
        ([("Deploy", STEPS)], True),
        ([("Deploy", [FAILS, STEPS[0]])], True),
        ([("Deploy", STEPS[:1]), ("No, use the other target", STEPS[1:2])], True),
        ([("Deploy", STEPS[:4])], False),
        ([("Deploy", [*STEPS, FAILS])], False),
    ],
    ids=["five calls", "an error overcome", "a correction", "an easy task", "a failed task"],
)
async def test_which_tasks_leave_a_skill(auto_user, server, workspace, turns, learns):
    server.script(json.dumps({"action": "create"} | DEPLOY), model="learn")
    for text, calls in turns:
        await auto_user.turn(*calls, text=text)
    await auto_user.agent.consolidate()
    assert bool(workspace.skills.all()) is learns


async def test_the_same_task_five_times_leaves_one_skill(auto_user, server, workspace):
    for name in (
        "deploy-lantern",
        "lantern-deploy",
        "deploy-to-staging",
        "ship-lantern",
        "staging",
    ):
        server.script(json.dumps({"action": "create"} | DEPLOY | {"name": name}), model="learn")
        await auto_user.turn(*STEPS, text="Deploy Lantern to staging")
        await auto_user.agent.consolidate()
    assert list(workspace.skills.all()) == ["deploy-lantern"]
    assert ["make ship" in all_text(request) for request in server.sent("learn")] == [False] + [
        True
    ] * 4


async def test_no_skill_after_a_failure_or_under_openclaw_or_outside_its_folder(
    auto_user, workspace
):
    create = ("skill", {"action": "create"} | DEPLOY)
    assert "failed" in (await auto_user.turn(FAILS, create))[1]
    assert "hyphens" in await auto_user.call("skill", action="create", **DEPLOY | {"name": "../x"})
    assert "switched off" in (await auto_user.open(preset="openclaw").turn(create))[0]
    assert workspace.skills.all() == {}


def test_learn_asks_for_a_skill(server, workspace):
    server.script(json.dumps({"action": "create"} | DEPLOY), model="learn")
    done = run("--plain", stdin="To deploy, run make ship\n/learn staging only\n")
    assert "Created skills/deploy-lantern/SKILL.md" in done.stderr
    assert "staging only" in all_text(server.sent("learn")[0])


async def test_only_the_agents_own_unused_skills_are_archived(user, put, workspace, clock):
    put("mine", skill("mine"))
    await user.call("skill", action="create", **DEPLOY)
    clock.now += timedelta(days=100)
    await user.agent.send("I keep bees and hens")
    await user.agent.consolidate()
    assert list(workspace.skills.all()) == ["mine"]


def test_a_skill_copied_from_a_web_page_loads(workspace):
    (path := workspace.path / "skills" / "tea").mkdir(parents=True)
    (path / "SKILL.md").write_text("---\nname: tea\ndescription:\xa0Make\xa0tea\n---\nBoil water.")
    assert workspace.skills.get("tea").description == "Make tea"


@pytest.mark.parametrize(
    "lines",
    [
        "disable-model-invocation: true",
        'disable-model-invocation: "True"  # Dangerous',
        "argument-hint: [a] [b]\ndisable-model-invocation: yes  # Not valid YAML above",
    ],
)
async def test_a_skill_for_the_user_alone_is_kept_from_the_model(user, put, server, lines):
    put("bake", skill("bake", f"Bake sourdough bread\n{lines}", "Feed the STARTER some sourdough"))
    put("buy", skill("buy", "Shopping\ndisable-model-invocation: false", "Buy sourdough"))
    viewed, guessed, patched, replaced, found = await user.turn(
        ("skill", {"action": "view", "name": "bake"}),
        ("skill", {"action": "view", "name": "bakke"}),
        ("skill", {"action": "patch", "name": "bake", "old": "Feed", "new": "Drop"}),
        ("skill", {"action": "create", "name": "bake", "description": "a", "content": "b"}),
        ("search_sessions", {"query": "sourdough"}),
        text="Help me bake sourdough bread",
    )
    assert all("only the user" in result for result in (viewed, patched, replaced))
    assert ("Did you mean" in guessed, "Buy sourdough" in found) == (False, True)
    assert ("- buy: Shopping" in server.last, "Bake sourdough" in server.last) == (True, False)
    assert "STARTER" not in server.last
    await user.agent.send("/bake", skill="bake")
    assert "STARTER" in server.last


@pytest.mark.parametrize(
    ("front", "body", "typed", "expected"),
    [
        ("", "Fix $ARGUMENTS now", '12 "a b"', 'Fix 12 "a b" now'),
        ("", "$ARGUMENTSを直す", "課題", "課題を直す"),
        ("", "Fix [$ARGUMENTS]", "", "Fix []"),
        ("", "$0 to $ARGUMENTS[1], not $2", '"a b" C:\\new', "a b to C:\\new, not $2"),
        ("", "Say $ARGUMENTS and $1", "it's $0", "Say it's $0 and $0"),
        ("", r"Pay \$1 or $1.50 for $1", "a b", "Pay $1 or $1.50 for b"),
        ("", "Run `awk '{print $1}'`", "on this file", "Run `awk '{print $1}'`"),
        ("\nargument-hint: [issue]", "Run `gh view $0`", "7", "Run `gh view 7`"),
        ("\narguments: [issue, branch]", "$issue on [$branch] $HOME", "7", "7 on [] $HOME"),
    ],
)
async def test_arguments_fill_the_placeholders(agent, put, server, front, body, typed, expected):
    put("fix", skill("fix", f"Fixes{front}", body))
    await submit(agent, None, f"/fix {typed}")
    assert f"\n{expected}\n" in server.last


async def test_a_large_skill_shows_its_scripts(user, put):
    folder = put("pdf", skill("pdf", body="Run ${CLAUDE_SKILL_DIR}/x.\n" * 400)).parent
    names = [f"assets/font{n}.ttf" for n in range(80)] + [f"scripts/a/{n}.xsd" for n in range(40)]
    for name in [*names, ".git/HEAD", "scripts/fill", "scripts/office/pack.py", "tools/run.sh"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    shown = await user.call("skill", action="view", name="pdf")
    assert shown.startswith(f"Run {folder}/x.")
    assert shown.endswith(": scripts/fill, tools/run.sh, scripts/office/pack.py]")
    assert "50 more in assets/, 40 more in scripts/a/" in shown


async def test_a_user_only_skill_is_hidden_from_skill_writing_and_read_file(
    auto_user, user, put, server
):
    path = put("payroll", skill("payroll", "Pay the staff\ndisable-model-invocation: true", "WIRE"))
    patch = {"action": "patch", "name": "payroll", "old": "WIRE", "new": "POST"}
    server.script(json.dumps(patch), model="learn")
    await auto_user.turn(*STEPS, text="Pay the staff")
    assert (await auto_user.agent.consolidate()).changes == 0
    await auto_user.turn(*STEPS, text="/payroll for May")
    await auto_user.agent.consolidate()
    (request,) = server.sent("learn")
    assert ["payroll" in all_text(request), "WIRE" in all_text(request)] == [False, False]
    assert "nobody to ask" in await user.open().call("read_file", path=str(path))
