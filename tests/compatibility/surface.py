"""Describes the program's public surface, from the outside.

Each function in AREAS gives {subject: set of facts}. A later release may add subjects and facts,
but no fact that starts with "requires" to a subject that was released.
"""

import asyncio
import inspect
import json
import os
import re
import sys
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from mcp import Client, StdioServerParameters

import hermesish
from hermesish import Agent, Hit, Memory, Tags, Workspace
from tests.compatibility.harness import (
    RELEASE,
    chat,
    flatten,
    home_folder,
    install_released_workspace,
    json_of,
    output_of,
    stored_lines,
)
from tests.compatibility.scenario import FACT, QUESTION, fill_workspace
from tests.support.server import refuse

METHODS = {
    Workspace: "open search recall feel record remember memories memory forget sessions "
    "export_session delete_session reindex close",
    Agent: "__init__ send consolidate retry compress clear new_session resume close",
}
UNDOCUMENTED_PARAMETERS = {
    *("interactive", "folder", "on_update", "confirm", "approve", "chance", "progress"),
    *("_models", "_toolbox", "piped", "skill"),
}
JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}


def shape(value, path=""):
    """The path and type of every value in a JSON document. A null says only that the key exists."""
    facts = {path} if path else set()
    if path.endswith(".why"):  # Its keys vary with the hit's age; ranking_signals covers them.
        return facts
    if isinstance(value, dict):
        for key, inner in value.items():
            name = "ID" if re.fullmatch(r"[0-9a-f]{12}", key) else key
            facts |= shape(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            facts |= shape(inner, f"{path}[]")
    elif value is not None:
        facts.add(f"{path}: {JSON_TYPES[type(value)]}")
    return facts


def shape_of_records(records):
    assert records, "The command printed nothing."
    return set().union(*map(shape, records))


def schema_facts(schema):
    facts = {f"requires {name}" for name in schema.get("required", ())}
    for name, definition in schema.get("properties", {}).items():
        facts.add(name)
        if "default" in definition:
            facts.add(f"{name} = {json.dumps(definition['default'])}")
        for variant in definition.get("anyOf", [definition]):
            facts.add(f"{name}: {variant.get('type')}")
            facts |= {f"{name} accepts {choice}" for choice in variant.get("enum", ())}
            if "enum" not in variant and variant.get("type") == "string":
                facts.add(f"{name} accepts any text")
    return facts


def help_entries(text, heading):
    section = text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    return [entry.strip() for entry in re.split(r"\n(?=  \S)", section) if entry]


def commands(server, path=()):
    text, facts = output_of(*path, "--help"), set()
    for position, entry in enumerate(help_entries(text, "Arguments"), 1):
        facts.add(f"argument {position}")
        if "required]" in entry:
            facts.add(f"requires argument {position}")
    for entry in help_entries(text, "Options"):
        words = re.split(r"\s{2,}", entry)[0].replace(",", "").split()
        default = re.search(r"\[default: ([^;\]]+)", " ".join(entry.split()))
        for name in (word for word in words if word.startswith("-")):
            facts.add(name if words[-1].startswith("-") else f"{name} VALUE")
            if default:
                facts.add(f"{name} = {default[1]}")
            if "required]" in entry:
                facts.add(f"requires {name}")
    found = {" ".join(["hermesish", *path]): facts}
    for entry in help_entries(text, "Commands"):
        found |= commands(server, (*path, entry.split()[0]))
    return found


def slash_commands(server):
    (record,) = chat("/help")
    found = {}
    for name, arguments in re.findall(r"^(/\w+)((?: \S+)*)  ", record["reply"], re.M):
        found[name] = {"takes an argument"} if arguments else set()
        if arguments and not arguments.startswith(" ["):
            found[name].add("requires an argument")
    return found


def chat_tools(server):
    output_of("-p", "Hello")
    functions = [tool["function"] for tool in server.sent()[-1]["tools"]]
    return {function["name"]: schema_facts(function["parameters"]) for function in functions}


def mcp_server(server):
    install_released_workspace()
    tags = {"emotions": {"joy": 0.6}, "importance": 0.5, "urgency": 0.2, "scenes": ["hobby"]}
    calls = {
        "search": {"query": "bicycle", "k": 1, "kind": "memory", "namespace": "/facts"},
        "recall": {"text": QUESTION},
        "remember": {"text": "Sails a dinghy", "namespace": "/facts", "entities": ["Boat"]} | tags,
        "note": {"text": "Likes figs", "target": "daily"},
        "pin": {"text": "Lock the shed"},
        "unpin": {"id": "Lock the shed"},
        "list_pins": {},
        "graph": {"name": "Bicycle"},
        "stats": {},
    }
    # The child must import the same copy of the package as this process.
    environment = os.environ | {"PYTHONPATH": str(Path(hermesish.__file__).parents[1])}
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "hermesish", "mcp"], env=environment
    )

    async def describe():
        async with Client(command) as client:
            tools = (await client.list_tools()).tools
            found = {tool.name: schema_facts(tool.input_schema) for tool in tools}
            for name, arguments in calls.items():
                result = await client.call_tool(name, arguments)
                assert not result.is_error, result.content
                found[f"result of {name}"] = shape(result.structured_content)
            resources = (await client.list_resources()).resources
            return found | {"resources": {str(resource.uri) for resource in resources}}

    return asyncio.run(describe())


def hook(server):
    install_released_workspace()
    found = {"--print-config": shape(json.loads(output_of("hook", "--print-config")))}
    for event in ("SessionStart", "UserPromptSubmit"):
        given = {"hook_event_name": event, "session_id": "one", "prompt": QUESTION}
        answer = json.loads(output_of("hook", stdin=json.dumps(given)))
        found[event] = shape(answer) | {f"names {answer['hookSpecificOutput']['hookEventName']}"}
    return found


def json_output(server):
    install_released_workspace()
    (memory,) = json_of("memory", "list", "--namespace", "/preferences")
    (fresh,) = json_of("memory", "add", "Owns a canoe")
    (session,) = [record for record in json_of("sessions", "list") if record["title"] == "Tools"]
    with Workspace.open() as workspace:
        for day in (1, 8, 15):
            time = datetime(2026, 2, day, tzinfo=UTC)
            workspace.record(f"day-{day}", "user", "The kitchen tap is dripping", time=time)
    Path("new.jsonl").write_text('{"role": "user", "text": "The gate squeaks"}\n')
    invocations = {
        # Before `consolidate`, which archives a skill that has long been unused.
        "skills list": [],
        "skills show": ["ship"],
        "search": ["bicycle"],
        "recall": [QUESTION],
        "-p": [QUESTION],
        "reindex": [],
        "consolidate": ["--imported"],
        "history": [],
        "import": ["chat", "new.jsonl", "--dry-run"],
        "doctor": [],
        "usage": [],
        "backup": ["saved.zip"],
        "restore": ["saved.zip", "-w", "restored"],
        "sessions list": [],
        "sessions show": [session["id"]],
        "memory add": [FACT],
        "memory list": ["--all"],
        "memory show": [memory["id"]],
        "memory correct": [fresh["id"], "Owns a kayak"],
        "memory stats": [],
        "memory graph": ["Bicycle"],
        "forget": ["Lisbon", "--yes"],
    }
    found = {
        command: shape_of_records(json_of(*command.split(), *arguments))
        for command, arguments in invocations.items()
    }
    found["--plain"] = shape_of_records(chat("Hello"))
    server.script(refuse(401, "bad key"))
    found["-p, failed"] = shape_of_records(json_of("-p", "Hello", exit_code=1))
    found["-p, misused"] = shape_of_records(json_of("-p", "Hi", "-r", "none", exit_code=2))
    return found


def lab_output(server):
    replay = ["--strategies", "truncate", "--thresholds", "0.5", "--window", "4096"]
    figures = json_of("lab", "recall", RELEASE / "probes", "--words", "--signals")
    loops = json_of("lab", "endless-eight", "--loops", "1")
    return {
        "recall": shape_of_records(figures),
        "recall measures": {figure["measure"] for figure in figures},
        "recall signals": {figure["without"] for figure in figures if figure["without"]},
        "endless-eight": shape_of_records(loops),
        "endless-eight conditions": {loop["condition"] for loop in loops},
        "compress": shape_of_records(
            json_of("lab", "compress", RELEASE / "probes" / "home.chat.jsonl", *replay)
        ),
    }


def log_lines(server):
    fill_workspace(server)
    found = defaultdict(set)
    for folder in ("sessions", "journal"):
        for line in stored_lines(home_folder() / "workspace" / folder):
            found[f"{folder}: {line['type']}"] |= shape(line) | {f"v = {line['v']}"}
    return found


def signature_facts(function):
    facts = {"async" if inspect.iscoroutinefunction(function) else "not async"}
    parameters = inspect.signature(function).parameters
    for position, name in enumerate((name for name in parameters if name != "self"), 1):
        parameter = parameters[name]
        if parameter.default is parameter.empty:
            facts.add(f"requires {name}")
        elif name in UNDOCUMENTED_PARAMETERS:
            continue
        elif not callable(parameter.default):
            facts.add(f"{name} = {parameter.default!r}")
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            facts.add(f"{name} by keyword")
        if parameter.kind is not parameter.KEYWORD_ONLY:
            facts.add(f"{name} at position {position}")
    return facts


def python_api(server):
    found = {"hermesish": set(hermesish.__all__)}
    for owner, methods in METHODS.items():
        for method in methods.split():
            found[f"{owner.__name__}.{method}"] = signature_facts(getattr(owner, method))
    for record in (Hit, Memory, Tags):
        found[record.__name__] = signature_facts(record)
    return found


def ranking_signals(server):
    # The ranker ignores unknown keys in a user's weights, so a rename would go unnoticed.
    (shipped,) = Path(hermesish.__file__).parent.rglob("weights.json")
    weights = json.loads(shipped.read_text(encoding="utf-8"))
    found = {part: set(flatten(weights[part])) for part in ("rank", "gate")}
    # A user's `large` weights apply to the same features, though none are shipped.
    found["gate"] |= {name.replace(".", ", large.", 1) for name in found["gate"]}
    install_released_workspace()
    latest = max(line["time"] for line in stored_lines(home_folder() / "workspace" / "sessions"))
    queries = [QUESTION, "oolong tea", "green tea", "Lisbon bees", "apples", "one two", "Tagged"]
    queries += ["What did Mika say about the boiler in January 2026?", '"bicycle lock"']
    with Workspace.open(clock=lambda: datetime.fromisoformat(latest)) as workspace:
        hits = [hit for query in queries for hit in workspace.search(query)]
        hits += workspace.recall(QUESTION)
    found["Hit.why"] = {name for hit in hits for name in hit.why}
    found["Hit.kind"] = {hit.kind for hit in hits}
    return found


AREAS = (
    commands,
    slash_commands,
    chat_tools,
    mcp_server,
    hook,
    json_output,
    lab_output,
    log_lines,
    python_api,
    ranking_signals,
)
