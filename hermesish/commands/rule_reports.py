"""What `hermesish rules` and /rules show."""

from collections.abc import Sequence
from pathlib import Path

from hermesish import paths
from hermesish.agent.rule_offers import repeated_corrections
from hermesish.errors import UsageError
from hermesish.rules.book import as_rule_text, find_rule
from hermesish.rules.enforcement import PastCalls, Violation
from hermesish.rules.parsing import Rule, RulesFile
from hermesish.text import mask_secrets, one_line, pluralize
from hermesish.tools.rule_checks import enforced_patterns, pattern_problems, rules_file_problems
from hermesish.workspace import Workspace


def read_rules(workspace: Workspace) -> RulesFile:
    """Warns of each line that is not understood."""
    file = workspace.rules.read()
    if not file.is_readable:
        raise UsageError(f"{workspace.rules.path} cannot be read, so its rules are not known.")
    for problem in rules_file_problems(file, workspace.settings):
        workspace.warn(problem)
    return file


def format_rules(workspace: Workspace, rules: Sequence[Rule]) -> list[str]:
    lines = []
    for number, rule in enumerate(rules, 1):
        notes = ["enforced"] if enforced_patterns(rule, workspace.settings) else []
        if rule.folder:
            missing = "" if rule.folder.is_dir() else ", which does not exist"
            notes.append(f"in {paths.for_display(rule.folder)}{missing}")
        lines.append(f"{number}. {rule.text}" + f"  ({' '.join(notes)})" * bool(notes))
    return lines


def format_repeats(workspace: Workspace) -> list[str]:
    return [
        f"Said on {offer.occasions} occasions, and no rule yet: {offer.text}"
        for offer in repeated_corrections(workspace)[:5]
    ]


def new_rule(workspace: Workspace, text: str, folder: Path | None = None) -> Rule:
    rule = Rule(as_rule_text(text), folder)
    for problem in pattern_problems(rule, workspace.settings):
        workspace.warn(f"In that rule, {problem}")
    return rule


def keep_rule(workspace: Workspace, rule: Rule) -> str:
    if workspace.rules.add(rule.text, rule.folder) is None:
        return "That is a rule already."
    where = f"for {paths.for_display(rule.folder)}" if rule.folder else "for every folder"
    how = ", and enforced" if enforced_patterns(rule, workspace.settings) else ""
    return f"Kept in RULES.md {where}{how}: {rule.text}"


def remove_rule(workspace: Workspace, folder: Path, given: str) -> str:
    """By its number in the list, or by some of its words."""
    rules = read_rules(workspace).in_force(folder)
    is_number = given.isdecimal() and len(given) < 9
    if is_number and not 1 <= int(given) <= len(rules):
        raise UsageError(
            f"There is no rule {given}: this folder has {pluralize(len(rules), 'rule')}."
        )
    workspace.rules.remove(rule := rules[int(given) - 1] if is_number else find_rule(rules, given))
    return f"Removed: {rule.text}"


def rules_to_check(workspace: Workspace, given: str) -> list[Rule]:
    """Those of RULES.md, or else one to try, which may be a pattern alone."""
    if not given:
        rules = read_rules(workspace).rules
        return [rule for rule in rules if enforced_patterns(rule, workspace.settings)]
    rule = new_rule(workspace, given if "`" in given else f"`{given}`")
    if not enforced_patterns(rule, workspace.settings):
        raise UsageError("That has no tool pattern to check, such as 'shell(pip install*)'.")
    return [rule]


def format_violations(rules: Sequence[Rule], past: PastCalls) -> str:
    if not rules:
        return "No rule has a tool pattern, so there is nothing to check."
    lines = []
    for rule in rules:
        if found := [violation for violation in past.violations if violation.rule == rule]:
            lines += [rule.text, *map(_violation_line, found)]
    broken = len({(found.message.id, found.call) for found in past.violations})
    refused = len({(found.message.id, found.call) for found in past.violations if found.refused})
    stopped = f" A rule refused {refused:,} of them at the time." * bool(refused)
    lines.append(
        f"{broken:,} of {pluralize(past.count, 'logged tool call')} broke a rule.{stopped}"
    )
    if past.without_folder and any(rule.folder for rule in rules):
        lines.append(
            f"The folder of {past.without_folder:,} was not logged, so a folder's rules were "
            "checked only against their full paths."
        )
    return "\n".join(lines)


def _violation_line(found: Violation) -> str:
    call = f"{found.call.tool} {one_line(mask_secrets(found.call.subject), 80)}"
    outcome = "  (refused)" if found.refused else ""
    return f"  {found.message.created_at:%Y-%m-%d %H:%M}  {found.session}  {call}{outcome}"
