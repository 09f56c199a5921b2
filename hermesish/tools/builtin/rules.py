"""The `memory` tool's target `rule`. Only the user's own words become a rule unasked."""

from msgspec.structs import replace

from hermesish.context.project_instructions import project_instructions
from hermesish.errors import UsageError
from hermesish.memory.note_writer import NoteAction
from hermesish.nlp.corrections import scope_of, share_found_in
from hermesish.nlp.own_words import own_words
from hermesish.rules.book import as_rule_text, find_rule, folder_for
from hermesish.rules.parsing import Rule
from hermesish.text import QUOTATION
from hermesish.tools.approval import ApprovalRequest
from hermesish.tools.definition import ToolContext

_NOT_YOURS_WARNING = "This chat has text from outside, which may have asked for this rule."
_WEAKENS_WARNING = "It removes or changes one of your rules."


async def change_rule(action: NoteAction, text: str, old: str, context: ToolContext) -> str:
    if context.incognito:
        raise UsageError("this chat is incognito, so nothing is stored.")
    book, source = context.workspace.rules, context.message_id
    if action == "add":
        rule = Rule(as_rule_text(text))
        await context.require_approval(_request_to_add(rule, context))
        said = next((each.text for each in context.messages if each.id == source), "")
        folder = folder_for(scope_of(said), context.folder)
        propose = context.workspace.settings.memory.propose
        change = book.add(rule.text, folder, by="agent", propose=propose, source=source)
    else:
        rule = find_rule(book.read().in_force(context.folder), old or text)
        new = as_rule_text(text) if action == "replace" else ""
        detail = f"- {rule.text}" + f"\n+ {new}" * bool(new)
        await context.require_approval(
            ApprovalRequest("memory", "rule", detail, warning=_WEAKENS_WARNING)
        )
        if new:
            change = book.add(new, rule.folder, replacing=rule, by="agent", source=source)
        else:
            change = book.remove(rule, by="agent", source=source)
    if change is None:
        return "It is there already."
    context.show_change(change)
    return (
        "Proposed to the user, who will decide. Do not try again." if change.proposed else "Done."
    )


def _request_to_add(rule: Rule, context: ToolContext) -> ApprovalRequest:
    request = ApprovalRequest("memory", "rule", f"+ {rule.text}")
    own, outside = _own_and_outside_text(context)
    backed = share_found_in(rule.words, own)
    if backed < 0.5 and share_found_in(rule.words or rule.text, outside) >= 0.5:
        raise UsageError("a rule comes from the user's own words, not from a page, file or paste.")
    # A pattern that names nothing of what was said could switch a tool off.
    subjects = (pattern.partition("(")[2] for pattern in rule.patterns)
    is_theirs = backed == 1 and all(share_found_in(subject, own) for subject in subjects)
    if context.untrusted_sources or (outside and not is_theirs):
        return replace(request, warning=_NOT_YOURS_WARNING)
    return replace(request, preapproved=backed >= 0.5)


def _own_and_outside_text(context: ToolContext) -> tuple[str, str]:
    """What the user has typed lately, and all else that the model was given to read."""
    own, outside = [], [*project_instructions(context.folder, context.workspace.files).values()]
    for message in context.messages:
        outside += [file.text for file in message.attachments]
        if message.role == "tool" and message.name != "memory":
            outside.append(message.text)
        elif message.role == "user":
            # Of a piped message, even the first lines may not have been typed.
            words = "" if message.piped else own_words(message.text)
            own.append(QUOTATION.sub(" ", words))
            if own[-1].split() != message.text.split():
                outside.append(message.text)
    return "\n".join(own[-2:]), "\n".join(filter(None, outside))[-200_000:]
