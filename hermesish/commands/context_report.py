"""What /context and /why show."""

from hermesish.agent.agent import Agent
from hermesish.agent.session import ContextUsage
from hermesish.context.budget import effective_thresholds
from hermesish.context.compression.standing_instructions import standing_instructions
from hermesish.context.conversation import Conversation
from hermesish.context.transcript import address_to_user
from hermesish.schema.results import format_why
from hermesish.store.markdown import TEMPLATE_FILES
from hermesish.text import one_line, pluralize


def verbatim_texts(conversation: Conversation) -> list[str]:
    """What is carried now, then what the next compression would carry."""
    earlier = conversation.compression.instructions if conversation.compression else ()
    in_context = standing_instructions(conversation.in_context(), earlier)
    texts = dict.fromkeys([*conversation.carried_instructions(), *conversation.pins, *in_context])
    return [text for text in texts if text not in conversation.dropped_instructions]


def describe_context(agent: Agent, usage: ContextUsage) -> str:
    conversation, layout = agent.conversation, usage.layout
    parts = {"System prompt": 0} | dict.fromkeys(TEMPLATE_FILES, 0) | layout.section_tokens
    if layout.summary_tokens:
        parts["Summary of earlier turns"] = layout.summary_tokens
    if layout.ledger_tokens:
        parts["Ledger of exact details"] = layout.ledger_tokens
    if layout.instruction_tokens:
        parts["Carried word for word"] = layout.instruction_tokens
    messages = pluralize(len(conversation.in_context()), "message")
    parts[messages] = layout.total_tokens - sum(parts.values())
    scale = usage.tokens / max(1, layout.total_tokens)
    width = max(map(len, parts))
    lines = [
        f"{usage.tokens:,} of {usage.window:,} tokens ({usage.tokens / usage.window:.0%}), "
        f"{agent.model_name}",
        *(f"  {name:<{width}} {round(size * scale):>9,}" for name, size in parts.items()),
        describe_trigger(agent, usage),
    ]
    if conversation.calibration.provider_tokens:
        lines.append(f"Counted with o200k, times {scale:.2f} to match what the model reported.")
    if texts := verbatim_texts(conversation):
        lines.append("Kept word for word through compression (/drop NUMBER lets one go):")
        lines += [f"  {number}. {text}" for number, text in enumerate(texts, 1)]
    return "\n".join(lines)


def describe_trigger(agent: Agent, usage: ContextUsage) -> str:
    settings = agent.settings.compression
    if settings.strategy == "off":
        return "Compression is off."
    threshold, _ = effective_thresholds(settings, agent.conversation)
    text = f"Compression ({settings.strategy}) starts at {usage.trigger / usage.window:.0%}"
    if usage.budget.reason:
        text += f", not at {threshold:.0%}, because {usage.budget.reason}"
    if not settings.background:
        return f"{text}. The turn waits for it."
    safeguard = usage.safeguard / usage.window
    return f"{text}. It runs in the background; a turn waits only at {safeguard:.0%}."


def describe_recall(conversation: Conversation) -> str:
    recall = next(reversed(conversation.recalls.values()), None)
    if recall is None:
        return "Nothing has been recalled in this session."
    message = conversation.messages[conversation.position(recall.target) or 0]
    lines = [f"Recalled at “{one_line(message.text, 60)}”:"]
    for number, hit in enumerate(recall.hits, 1):
        lines += [
            f"{number}. {one_line(address_to_user(hit.line), 200)}",
            f"   {hit.source}, id {hit.id}",
            f"   {'the same error' if hit.kind == 'fix' else format_why(hit.score, hit.why)}",
        ]
    return "\n".join(lines)
