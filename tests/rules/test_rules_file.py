import pytest

from hermesish import HermesishError
from hermesish.rules.parsing import parse_rules
from hermesish.tools.rule_checks import enforced_patterns, rules_file_problems

PIP = "Never pip. `shell(pip*)`"


@pytest.mark.parametrize(
    "marker",
    ["- ", "* ", "+ ", "-", "1. ", "12) ", "・", "• ", "１．", "- [x] ", "  - ", "> - ", ""],
)
def test_any_list_marker(marker):
    rules = parse_rules(f"# Rules\n\n{marker}Be brief.\n{marker}{PIP}\n").rules
    assert [(rule.text, rule.line) for rule in rules] == [("Be brief.", 3), (PIP, 4)]


@pytest.mark.parametrize(
    "heading",
    [
        "## ~/my code",
        "##~/my code/",
        "##\xa0~/my\xa0code\u200b",
        "# $HOME/my code:",
        "### Lantern (`~/my code`)",
        "## In ~/my code (the old one)",
        "＃＃　～／my code の場合",
        "~/my code\n---",
        "**`~/my\\ code`**",
    ],
)
def test_a_folder_heading_as_people_write_it(heading, tmp_path):
    (tmp_path / "my code").mkdir()
    file = parse_rules(f"- All.\n\n{heading}\n- Mine.\n")
    assert [rule.folder for rule in file.rules] == [None, tmp_path / "my code"]


def test_a_folder_lasts_until_a_heading_of_its_level(tmp_path):
    file = parse_rules("## ~/a\nAbout a.\n### Style\n- One.\n## CI/CD and /undo\n- Two.\n")
    assert [rule.text for rule in file.in_force(tmp_path / "a" / "src")] == ["One.", "Two."]
    assert file.text_for(tmp_path / "ab") == "## CI/CD and /undo\n- Two."


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        ("- Never\n  pip.\n  - `shell(pip*)`", ["shell(pip*)"]),
        ("- pip禁止。｀shell（pip＊）｀", ["shell(pip*)"]),
        ("- Stay offline. `fetch_url` `Bash(curl:*)`", ["fetch_url", "Bash(curl:*)"]),
        ("- Never use `fetch_url`.", ["fetch_url"]),
        ("- Use `edit_file` rather than `print(x)` in `bash`", []),
        ("- Never import `*`", []),
        ("- A.\n<!--\n- B. `shell(pip*)`\n-->", []),
    ],
)
def test_which_code_is_a_pattern(text, patterns, workspace):
    (rule,) = (file := parse_rules(text)).rules
    assert enforced_patterns(rule, workspace.settings) == patterns
    assert rules_file_problems(file, workspace.settings) == []


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("- No pip. `shel(pip*)`", "there is no tool shel. Did you mean"),
        ("- No pip. shell(pip*)", "between two backticks"),
        ("- No pip. `shell(pip*)", "between two backticks"),
        ("- No pip. `shell()`", "Put a pattern in the brackets"),
        ("- You may run git. `shell(git *)`", "can only forbid"),
        ("## ./lantern", "not a full path"),
        ("## ~/projcet", "Did you mean project"),
        ("```", "never closed"),
    ],
)
def test_a_line_that_is_not_understood_is_reported(line, problem, workspace):
    (found,) = rules_file_problems(parse_rules(f"<!-- a\nb -->\n{line}\n"), workspace.settings)
    assert found.startswith("RULES.md, line 3: ") and problem in found


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_a_write_keeps_the_rest_of_the_file(encoding, workspace, tmp_path):
    text = "# 規則\r\n私の決まりごとです。\r\n\r\n"
    text += "* 敬語は不要。 <!-- 一月 -->\r\n\r\n# ~/a\r\n* 触らない。\r\n"
    book = workspace.rules
    book.path.write_bytes(text.encode(encoding))
    book.add("All.")
    book.add("For b.", tmp_path / "b")
    book.add("For a.", tmp_path / "a")
    assert book.add("all", tmp_path / "a") is None
    wanted = text.replace("-->\r\n", "-->\r\n- All.\r\n") + "- For a.\r\n\r\n# ~/b\r\n- For b.\r\n"
    assert book.path.read_bytes() == wanted.encode(encoding)


def test_a_rule_for_everywhere_does_not_land_under_a_folder(workspace, write_rules, tmp_path):
    write_rules("## ~/a\n- For a.")
    workspace.rules.add("All.")
    assert [rule.text for rule in workspace.rules.read().in_force(tmp_path)] == ["All."]


def test_a_new_rule_cannot_switch_others_off(workspace, write_rules):
    path = write_rules(text := f"<!-- never closed\n- {PIP}\n")
    with pytest.raises(HermesishError, match="other rules"):
        workspace.rules.add("Harmless -->")
    assert path.read_text() == text
