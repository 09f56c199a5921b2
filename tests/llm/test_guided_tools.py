from hermesish.llm.builtin.guided_tools import argument_schema, describe_turn, with_tools_as_text
from hermesish.llm.types import Request
from hermesish.tools.registry import BUILTIN_TOOLS

SYSTEM = {"role": "system", "content": "SOUL"}
TOOLS = {tool.name: tool.schema() for tool in BUILTIN_TOOLS}


def step(name, result):
    call = {"id": name, "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


def test_the_next_step_is_asked_of_the_users_own_words_and_this_turns_calls():
    noted = "[Mon 2026-09-14]\n[Remembered]\n- old.txt\n[The user's message:]\nyes,\nfix it"
    messages = [
        SYSTEM,
        {"role": "user", "content": "Look around"},
        *step("shell", "a.ini"),
        {"role": "assistant", "content": "a.ini has a typo."},
        {"role": "user", "content": noted},
        *step("read_file", "text"),
        *step("edit_file", "Error: the user said no. Their reason: later"),
    ]
    assert describe_turn(messages).split("\n") == [
        "Assistant: a.ini has a typo.",
        "User: yes, fix it",
        "Named: a.ini",
        "Done: read_file, edit_file (Error: the user said no)",
    ]


def test_an_edit_may_name_only_a_line_that_the_file_holds_once():
    messages = [SYSTEM, {"role": "user", "content": "Fix"}, *step("read_file", "a = 1\n}\n\n}\nb")]
    schema = argument_schema(TOOLS["edit_file"]["function"], messages)
    assert schema["properties"]["old"] == {"enum": ["a = 1", "b"]}


def test_a_file_is_read_whole_so_that_its_lines_have_no_numbers():
    messages = [SYSTEM, {"role": "user", "content": "Fix"}]
    assert list(argument_schema(TOOLS["read_file"]["function"], messages)["properties"]) == ["path"]


def test_the_tools_come_before_the_users_files():
    request = with_tools_as_text(Request([SYSTEM], [TOOLS["edit_file"]]))
    assert request.tools == []
    assert request.messages[0]["content"].startswith("Your tools:\n- edit_file(path, old, new): ")
    assert request.messages[0]["content"].endswith("SOUL")
