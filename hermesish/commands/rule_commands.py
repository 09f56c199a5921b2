"""/rules."""

import asyncio

from hermesish import paths
from hermesish.agent.agent import Agent
from hermesish.agent.rule_offers import RuleOffer, offer_for
from hermesish.commands import rule_reports
from hermesish.commands.definition import command
from hermesish.commands.frontend import Frontend
from hermesish.context.conversation import turn_starts
from hermesish.errors import UsageError
from hermesish.nlp.corrections import as_correction
from hermesish.rules.enforcement import check_past_calls
from hermesish.rules.parsing import Rule

KEEP_RULE = "/rules keep"

_USAGE = (
    "Write /rules, /rules keep [here|everywhere], /rules add [--here] TEXT, /rules remove NUMBER "
    "or /rules check [PATTERN]."
)


@command("rules", "[ACTION]", "List the rules here; keep, add, remove or check one", any_time=True)
async def _rules(agent: Agent, frontend: Frontend, argument: str) -> None:
    verb, rest = [*argument.split(maxsplit=1), "", ""][:2]
    workspace, offer = agent.workspace, agent.rule_offer.current
    if verb.lower() in ("keep", "add", "remove") and agent.incognito:
        raise UsageError("This chat is incognito, so RULES.md is left as it is.")
    match verb.lower(), rest:
        case "" | "list", "":
            frontend.show(await asyncio.to_thread(_listing, agent))
        case "keep", "" | "here" | "everywhere":
            if offer:
                frontend.show(_keep_offer(agent, offer, rest))
            else:
                agent.rule_offer.set(await asyncio.to_thread(_last_message_as_offer, agent))
        case "add", text if text:
            folder = paths.project_root(agent.folder) if text.startswith("--here") else None
            rule = rule_reports.new_rule(workspace, text.removeprefix("--here"), folder)
            frontend.show(rule_reports.keep_rule(workspace, rule))
        case "remove", given if given:
            frontend.show(rule_reports.remove_rule(workspace, agent.folder, given))
        case "check", given:
            # With an offer open, this tries it on the past before it is kept.
            offered = offer.text if offer and offer.patterns else ""
            rules = rule_reports.rules_to_check(workspace, given or offered)
            past = await asyncio.to_thread(check_past_calls, rules, workspace.logs)
            frontend.show(rule_reports.format_violations(rules, past))
        case _:
            raise UsageError(_USAGE)


def _listing(agent: Agent) -> str:
    rules = rule_reports.read_rules(agent.workspace).in_force(agent.folder)
    lines = rule_reports.format_rules(agent.workspace, rules)
    lines = lines or ["No rule holds here. Correct the assistant, or write /rules add TEXT."]
    return "\n".join(lines + rule_reports.format_repeats(agent.workspace))


def _last_message_as_offer(agent: Agent) -> RuleOffer:
    """For a correction that was not noticed. It is only offered, in case the key was a slip."""
    messages = list(agent.conversation.messages)
    last = max(turn_starts(messages), default=None)
    typed = "" if last is None or messages[last].piped else messages[last].text
    if not (correction := as_correction(typed)):
        raise UsageError("No rule is on offer. /rules add TEXT keeps one in your own words.")
    upto = messages[: (last or 0) + 1]
    if offer := offer_for(agent.workspace, agent.folder, correction, upto):
        return offer
    raise UsageError("That is a rule already.")


def _keep_offer(agent: Agent, offer: RuleOffer, where: str) -> str:
    folders = {"": offer.folder, "here": paths.project_root(agent.folder), "everywhere": None}
    outcome = rule_reports.keep_rule(agent.workspace, Rule(offer.text, folders[where]))
    agent.rule_offer.set(None)
    return outcome
