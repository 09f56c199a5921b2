"""A ChatGPT export, in which each conversation is a tree of messages."""

from pathlib import Path

from hermesish.importers import skip_reasons
from hermesish.importers.export_archive import conversations
from hermesish.importers.parsing import as_dict, content_text, local_time, mtime
from hermesish.importers.writer import ImportCounts, ImportedChat, ImportedMessage, ImportWriter
from hermesish.store.jsonl import Record
from hermesish.text import lazy_pattern

# Citations and widgets stand between private-use characters.
_MARKUP = lazy_pattern("\ue200.*?\ue201")
# Names and links are marked up in the same way, but are part of the sentence.
_NAME = lazy_pattern(
    r'\ue200(?:(?:\w+_)?entity\ue202\["[^"]*", ?"([^"]*)"|url\ue202([^\ue201\ue202]*)).*?\ue201'
)
_OLD_MARKUP = lazy_pattern(r"【\d[\d:]*†[^】]*】|[\ue203\ue204\ue206]")


def run(writer: ImportWriter, path: Path) -> None:
    for conversation in conversations(writer, path, "mapping", "ChatGPT"):
        writer.add_chat(_chat(conversation, path, writer.counts))


def _chat(conversation: Record, path: Path, counts: ImportCounts) -> ImportedChat:
    nodes = {id: as_dict(node) for id, node in as_dict(conversation["mapping"]).items()}
    at, branch = str(conversation.get("current_node")), {}
    at = at if at in nodes else next(reversed(nodes), "")
    while at in nodes and at not in branch:
        branch[at] = as_dict(nodes[at].get("message"))
        at = str(nodes[at].get("parent"))
    others = [id for id, node in nodes.items() if node.get("message") and id not in branch]
    counts.skipped[skip_reasons.ABANDONED] += len(others)
    messages = []
    for message in filter(None, reversed(branch.values())):
        role, content = as_dict(message.get("author")).get("role"), as_dict(message.get("content"))
        is_hidden = as_dict(message.get("metadata")).get("is_visually_hidden_from_conversation")
        is_text = content.get("content_type", "text") in ("text", "multimodal_text")
        is_spoken = is_text and not is_hidden and (message.get("recipient") or "all") == "all"
        if role in ("user", "assistant") and is_spoken:
            text, time = content_text(content.get("parts")), local_time(message.get("create_time"))
            said = ImportedMessage(role, _MARKUP.sub("", text), time)
            shown = _OLD_MARKUP.sub("", _MARKUP.sub("", _NAME.sub(r"\1\2", text)))
            messages.append(said.cleaned(shown) if role == "assistant" else said)
        else:
            counts.skipped["system, tool or hidden message"] += 1
    started = local_time(conversation.get("create_time")) or mtime(path)
    id = conversation.get("conversation_id") or conversation.get("id") or int(started.timestamp())
    title = str(conversation.get("title") or "")
    return ImportedChat(f"chatgpt-{id}", messages, started, title, may_be_copied=True)
