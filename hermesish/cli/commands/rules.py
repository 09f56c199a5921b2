"""`hermesish rules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hermesish import paths
from hermesish.cli.options import AsJson, WorkspaceName, command_group, open_workspace
from hermesish.cli.output import print_all, print_text, warn

if TYPE_CHECKING:
    from hermesish.workspace import Workspace

app = command_group("List, add, remove and check the rules in RULES.md.")


def _open(name: str | None) -> "Workspace":
    """With the plugins, because a rule may name one of their tools."""
    from hermesish import plugins

    plugins.load()
    return open_workspace(name)


@app.command("list")
def list_(
    everywhere: Annotated[bool, Option("--all", help="Those of other folders too.")] = False,
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List the rules in force here, and the repeated corrections that are no rule yet."""
    from hermesish.commands.rule_reports import format_repeats, format_rules, read_rules
    from hermesish.tools.rule_checks import enforced_patterns

    file = read_rules(opened := _open(workspace))
    rules = file.in_force(Path.cwd())
    # After those in force, so that a number means the same in both lists.
    rules += [rule for rule in file.rules if everywhere and not rule.holds_in(Path.cwd())]
    records = (
        {
            "rule": rule.text,
            "patterns": enforced_patterns(rule, opened.settings),
            "folder": rule.folder and str(rule.folder),
            "line": rule.line,
        }
        for rule in rules
    )
    print_all(
        as_json, records, "\n".join(format_rules(opened, rules)), if_empty="No rule holds here."
    )
    for line in format_repeats(opened):
        (warn if as_json else print_text)(line)


@app.command()
def add(
    text: Annotated[list[str], Argument(metavar="TEXT")],
    here: Annotated[bool, Option("--here", help="For this project only.")] = False,
    workspace: WorkspaceName = None,
) -> None:
    """Add a rule. A tool pattern in backticks is enforced, so put TEXT in single quotes."""
    from hermesish.commands.rule_reports import keep_rule, new_rule

    opened, folder = _open(workspace), paths.project_root(Path.cwd()) if here else None
    print_text(keep_rule(opened, new_rule(opened, " ".join(text), folder)))


@app.command()
def remove(
    rule: Annotated[list[str], Argument(metavar="RULE")], workspace: WorkspaceName = None
) -> None:
    """Remove a rule, by its number or some of its words. `history undo` restores it."""
    from hermesish.commands.rule_reports import remove_rule

    print_text(remove_rule(_open(workspace), Path.cwd(), " ".join(rule)))


@app.command()
def check(
    pattern: Annotated[str, Argument(metavar="[PATTERN]", help="Try this one instead.")] = "",
    workspace: WorkspaceName = None,
    as_json: AsJson = False,
) -> None:
    """List each logged tool call that broke a rule."""
    from hermesish.commands.rule_reports import format_violations, rules_to_check
    from hermesish.rules.enforcement import check_past_calls
    from hermesish.text import mask_secrets

    rules = rules_to_check(opened := _open(workspace), pattern)
    past = check_past_calls(rules, opened.logs)
    records = (
        {
            "rule": found.rule.text,
            "session": found.session,
            "time": found.message.time,
            "tool": found.call.tool,
            "subject": mask_secrets(found.call.subject),
            "refused": found.refused,
        }
        for found in past.violations
    )
    print_all(as_json, records, format_violations(rules, past))
