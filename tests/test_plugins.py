"""Each plugin is a real distribution on sys.path, found through its entry_points.txt."""

import json
from pathlib import Path

import pytest

from hermesish import plugins
from hermesish.config import load_settings
from hermesish.context.compression.strategies import STRATEGIES
from hermesish.doctor import run_checks
from hermesish.errors import HermesishError, UsageError
from hermesish.importers import IMPORTERS
from hermesish.importers.writer import ImportWriter
from hermesish.tools.registry import BUILTIN_TOOLS, TOOLS
from tests.support import chatter, json_lines, run
from tests.support.plugins import TABLES, tutorial_blocks
from tests.tools.conftest import User


@pytest.fixture
def open_user(open_agent, server):
    """Agents load the plugins, so a test opens one after it has installed its own."""
    return lambda **settings: User(open_agent, server).open(**settings)


async def long_chat(agent):
    for number in range(6):
        await agent.send(chatter(number, 200))
    assert await agent.compress()
    return agent.conversation.compression


def test_the_tutorials_commands_print_what_it_shows(installed, server):
    installed.tutorial()
    Path("logbook.csv").write_text(tutorial_blocks("csv")[0])
    slash, importing = (block.split("\n", 1) for block in tutorial_blocks("console"))
    typed = slash[0].split('"')[1]
    chat = run("--plain", stdin=f"{typed}\n/tides Atlantis\n/help\n")
    assert chat.stdout.startswith(slash[1])
    assert "The command tides of the plugin tides failed: KeyError: 'Atlantis'" in chat.stderr
    assert "/tides [TEXT]" in chat.stdout and "Show today's high tide" in chat.stdout
    assert run(*importing[0].split()[2:]).stdout == importing[1]
    assert tutorial_blocks("text")[0] in run("doctor").stdout
    compared = json_lines(run(*tutorial_blocks("sh")[0].split()[1:], "--json").stdout)[0]
    assert (compared["strategy"], compared["fallbacks"]) == ("first-words", 0)
    assert compared["compressions"]


async def test_the_tutorials_tool_takes_a_list_and_an_optional_argument(installed, open_user):
    installed.tutorial()
    user = open_user(tools={"deny": ["tide(*Dover*)"]})
    assert await user.call("tide", harbours=["Brest"], days=None) == '{"Brest":["06:12"]}'
    assert "07:01" in await user.call("tide", harbours=["Brest"], days=2)
    assert "harbours Input should be a valid list" in await user.call("tide", harbours="Brest")
    assert "day Extra inputs" in await user.call("tide", harbours=[], day=2)
    assert "forbids" in await user.call("tide", harbours=["Dover"])
    assert user.asked == []


async def test_the_tutorials_strategy_is_a_setting(installed, open_agent):
    installed.tutorial()
    compression = await long_chat(open_agent(compression={"strategy": "First-Words"}))
    assert compression.strategy == "first-words"
    assert compression.summary.startswith(chatter(0, 200)[:60] + "\n")
    with pytest.raises(UsageError, match="off, first-words"):
        open_agent(compression={"strategy": "first-word"})


def test_every_strategy_of_ours_is_a_valid_setting_without_plugins():
    for name in STRATEGIES:
        assert load_settings({"compression": {"strategy": name}}).compression.strategy == name


async def test_a_tool_asks_by_default_and_its_schema_is_self_contained(
    installed, open_user, server
):
    installed.register("""
        import enum, typing, pydantic
        Unit = enum.StrEnum("Unit", ["m", "ft"])

        @hermesish.tool
        async def depth(
            json: Unit | None,
            *,
            at: typing.Annotated[list[int | str], pydantic.Field(description="Buoys")] = (),
        ):
            return f"{json} {at}"

        hermesish.tool("nothing")(lambda: None)
    """)
    user = open_user()
    assert "nobody to ask" in await user.call("depth", json="m")
    user.answers = ["session", "once"]
    assert await user.call("depth", json="ft", at=[1, "a"]) == "ft [1, 'a']"
    assert await user.call("depth", json=None) == "None ()"
    assert await user.call("nothing") == "(no output)"
    assert user.asked[1].subject == '{"json": "ft", "at": [1, "a"]}'
    items = {"anyOf": [{"type": "integer"}, {"type": "string"}]}
    assert server.sent()[-1]["tools"][-2]["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "json": {"type": "string", "enum": ["m", "ft"]},
            "at": {"type": "array", "description": "Buoys", "items": items},
        },
        "required": ["json"],
    }


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("def fail(*args): raise KeyError('oops')", "KeyError: 'oops'"),
        ("def fail(*args): raise SystemExit(3)", "SystemExit: 3"),
        ("def fail(*args): raise StopIteration", "StopIteration"),
        ("async def fail(*args): raise SystemExit(3)", "SystemExit: 3"),
    ],
)
async def test_a_failing_tool_or_strategy_is_reported_and_the_chat_goes_on(
    installed, open_user, definition, cause
):
    installed.register(f"""
        {definition}
        hermesish.strategy(fail)
        hermesish.tool("fail", ask=False)(lambda: fail())
    """)
    user = open_user(compression={"strategy": "fail"})
    assert await user.call("fail") == f"Error: The tool fail of the plugin sample failed: {cause}."
    compression = await long_chat(user.agent)
    assert compression.strategy == "extractive" and compression.summary
    assert f"The strategy fail of the plugin sample failed: {cause}." in compression.remark


async def test_a_strategys_result_is_checked(installed, open_agent):
    installed.register("""
        hermesish.strategy("none")(lambda *args: None)
        hermesish.strategy("endless")(lambda *args: "word " * 50_000)
    """)
    empty = await long_chat(open_agent(compression={"strategy": "none"}))
    assert empty.strategy == "extractive" and "returned no text" in empty.remark
    endless = await long_chat(open_agent(compression={"strategy": "endless"}))
    assert endless.strategy == "endless" and endless.tokens_after < endless.tokens_before


async def test_a_tool_that_never_answers_is_given_up_on(installed, open_user):
    installed.register("""
        import asyncio
        hermesish.tool("wait", ask=False)(lambda: asyncio.sleep(3600))
    """)
    assert "did not answer" in await open_user(tools={"timeout": 0.2}).call("wait")


async def test_plugins_tools_that_crowd_the_window_are_left_out_before_ours(
    installed, open_agent, server, warnings
):
    installed.register("""
        def wordy(): pass
        wordy.__doc__ = "word " * 5000
        hermesish.tool(wordy)
    """)
    await open_agent().send("Hello")
    assert len(server.sent()[-1]["tools"]) == len(BUILTIN_TOOLS) - 1  # web_search is off.
    assert "plugins are left out" in warnings[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("import missing_package", "ModuleNotFoundError"),
        ("raise SystemExit(1)", "SystemExit"),
        ("hermesish.tool('shell')(lambda: '')", "the tool shell exists already"),
        ("hermesish.command('Help')(lambda text: '')", "the command help exists already"),
        ("hermesish.command('exit')(lambda text: '')", "the command exit exists already"),
        ("hermesish.command('tides')(lambda text: '')", "the command tides exists already"),
        ("hermesish.importer('chat')(lambda path: [])", "the importer chat exists already"),
        ("hermesish.strategy('off')(lambda *args: '')", "the strategy off exists already"),
        ("hermesish.tool('two words')(lambda: '')", "is not allowed"),
        ("hermesish.tool('untyped')(lambda x: '')", "`x` of the tool untyped"),
        ("hermesish.command('bare')(lambda: '')", "must take (argument)"),
    ],
)
def test_a_broken_plugin_is_named_and_leaves_nothing_behind(installed, fault, cause):
    installed.tutorial()
    installed.register(
        f"""
        hermesish.tool("half")(lambda: "")
        for add in (hermesish.command, hermesish.importer, hermesish.strategy):
            add("half")(lambda *args: "")
        {fault}
        """,
        name="wrong",
    )
    (problem,) = plugins.problems()
    assert problem.startswith("The plugin wrong was skipped") and cause in problem
    assert not any("half" in table for table in TABLES)
    assert {"tide", "shell"} <= TOOLS.keys()


@pytest.mark.parametrize("source", ["def register(:", "", "async def register(hermesish): pass"])
def test_doctor_names_a_plugin_that_cannot_be_loaded(installed, workspace, source):
    installed.module(source)
    finding = next(run_checks(workspace))
    assert not finding.ok and finding.text.startswith("The plugin sample was skipped")


def test_a_chat_names_a_broken_plugin_and_a_search_loads_none(installed, server):
    installed.module("print('Loading'); raise SystemExit(5)")
    chat = run("-p", "Hello", "--json")
    assert json.loads(chat.stdout)["reply"] == "Noted."
    assert chat.stderr.count("The plugin sample was skipped: SystemExit: 5.") == 1
    search = run("search", "Hello")
    assert "Hello" in search.stdout and "Loading" not in search.stdout + search.stderr


def test_an_import_is_all_or_nothing_and_makes_no_duplicates(installed, workspace):
    installed.register("""
        @hermesish.importer
        async def lines(path):
            for line in path.read_text().split():
                yield eval(line)
    """)
    plugins.load()
    source, good = Path("source.txt"), "dict(role='user',text='walrus')"

    def import_lines(*lines):
        source.write_text("\n".join(lines))
        IMPORTERS["lines"].run(writer := ImportWriter(workspace, "lines"), source)
        return writer.counts.imported["message"]

    for bad, cause in [
        ("1/0", "importer lines of the plugin sample failed: ZeroDivisionError"),
        ("'text'", "must yield a dict"),
        ("dict(text='a')", "The output of lines, line 2: `role` is missing"),
    ]:
        with pytest.raises(HermesishError, match=cause):
            import_lines(good, bad)
    assert [import_lines(good), import_lines(good)] == [1, 0]
    assert [session.id for session in workspace.sessions()] == ["lines-source"]
