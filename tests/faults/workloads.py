"""What the campaigns interrupt, and what must be true afterwards.

A workload acknowledges each step that the program reported as saved, as "KIND NAME".
"""

import subprocess
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from PIL import Image

from hermesish import Agent, HermesishError, Workspace
from hermesish.commands import dispatch
from hermesish.config import secret_store
from hermesish.reminders.delivery import deliver
from tests.support import chatter, files_holding
from tests.support.scripted import Scripted

SETTINGS = {
    "recall": {"embeddings": "off"},
    "memory": {"daily_calls": 10**6, "daily_tokens": 10**9, "memory_limit": 10**6},
    "tools": {"approval": "auto"},
}
ORIGINAL = "as it was\n"


class SilentFrontend:
    def show(self, text):
        pass

    def offer_draft(self, text):
        pass


def open_workspace(root):
    return Workspace.open(root / "workspace", settings=SETTINGS, on_warning=lambda _: None)


@asynccontextmanager
async def open_agent(root, project="project"):
    with open_workspace(root) as workspace:
        async with Agent(workspace, folder=root / project, _models=Scripted().as_models()) as agent:
            yield agent


def prepare_project(root, name):
    """Before any fault: these are the user's own files."""
    (folder := root / name).mkdir(parents=True, exist_ok=True)
    for file in ("kept.txt", "undone.txt"):
        (folder / file).write_text(ORIGINAL)
    Image.new("RGB", (8, 8), "red").save(folder / "kept.png")
    Image.new("RGB", (9, 9), "blue").save(folder / "erased.png")


async def run_steps(name, acknowledge, steps):
    """A step that fails with a clear error is not acknowledged, and the rest go on."""
    for kind, step in steps:
        with suppress(HermesishError):
            if hasattr(result := step(), "__await__"):
                await result
            acknowledge(f"{kind} {name}")


async def chat(root, name, acknowledge):
    """Chat, a note, compression, extraction, forget and reindex."""
    async with open_agent(root, name) as agent:
        steps = [
            ("said", lambda: agent.send(f"{name}one fact: {name} keeps bees. {chatter(1, 900)}")),
            ("done", lambda: agent.send(f"fact: the password is {name}secret")),
            ("noted", lambda: agent.send(f"{chatter(2, 900)} note: {name}two")),
            ("done", agent.compress),
            ("done", agent.consolidate),
            ("erased", lambda: agent.workspace.forget(f"{name}secret")),
            ("done", agent.workspace.reindex),
            ("said_last", lambda: agent.send(f"{name}three")),
        ]
        await run_steps(name, acknowledge, steps)


async def lists(root, name, acknowledge):
    """Topics, rules, reminders and keys, and then forgetting a line of each."""
    with open_workspace(root) as workspace:
        book, secret = workspace.reminders, f"{name}secret"

        def send_due():
            channels = {"test": lambda sent: acknowledge(f"delivered {sent.text.split()[-1]}")}
            deliver(book.agenda, workspace.logs, workspace.clock() + timedelta(hours=2), channels)

        steps = [
            ("remembered", lambda: workspace.remember(f"Likes the {name} bees")),
            ("done", lambda: workspace.remember(f"The gate code is {secret}")),
            ("rule", lambda: workspace.rules.add(f"Never run {name} `shell({name} *)`")),
            ("done", lambda: workspace.rules.add(f"Never mention {secret}")),
            ("reminder", lambda: book.add(book.draft("in 1 hour", f"Water {name}"))),
            ("done", lambda: book.add(book.draft("in 3 days", f"Change {secret}"))),
            ("done", send_due),
            ("key", lambda: secret_store.put(name, f"first-{name}")),
            ("done", lambda: secret_store.put(name, f"second-{name}")),
            ("done", lambda: secret_store.put(f"{name}old", f"a-key-{secret}")),
            ("erased", lambda: workspace.forget(secret)),
            ("key_erased", lambda: workspace.forget(f"a-key-{secret}")),
        ]
        await run_steps(name, acknowledge, steps)


async def work(root, name, acknowledge):
    """Checkpoints, undoing files and pictures, and then forgetting a copy and a picture."""
    async with open_agent(root, name) as agent:

        async def write(file, text):
            await agent.send(f"write: {file} {text}")
            if (root / name / file).read_text() != text:
                raise HermesishError("The tool failed.")

        async def undo_files():
            if not any("undone.txt" in said.text for said in agent.conversation.last_turn()):
                raise HermesishError("That turn was not logged.")
            await dispatch.submit(agent, SilentFrontend(), "/undo files --yes")
            if (root / name / "undone.txt").read_text() != ORIGINAL:
                raise HermesishError("It said that the turn had no checkpoint.")

        steps = [
            ("picture", lambda: agent.send(f"{name}picture @kept.png")),
            ("done", lambda: agent.send(f"{name}secret @erased.png")),
            ("done", lambda: write("kept.txt", f"{name}secret")),
            ("done", lambda: write("undone.txt", "changed")),
            ("undone", undo_files),
            ("erased", lambda: agent.workspace.forget(f"{name}secret")),
        ]
        await run_steps(name, acknowledge, steps)


WORKLOADS = (chat, lists, work)


def bytes_of_checkpoints(workspace_path):
    """Git compresses them, so a search of the files would not see them."""
    store = workspace_path / ".cache" / "checkpoints" / "git"
    command = ["git", "--git-dir", store, "cat-file", "--batch", "--batch-all-objects"]
    return subprocess.run(command, capture_output=True).stdout if store.exists() else b""


def check_acknowledged(root, workspace, acknowledged):
    steps = [line.split() for line in acknowledged]
    delivered = {name for kind, name in steps if kind == "delivered"}
    later = workspace.clock() + timedelta(hours=2)
    channels = {"test": lambda sent: delivered.add(sent.text.split()[-1])}
    deliver(workspace.reminders.agenda, workspace.logs, later, channels)
    copies = bytes_of_checkpoints(workspace.path)
    pages = "".join(page.read_text() for page in workspace.path.glob("topics/**/*.md"))
    memories = {memory.text for memory in workspace.memories()}
    rules = [rule.text for rule in workspace.rules.read().rules]

    def picture_is_whole(name):
        (hit,) = workspace.search(f"{name}picture", role="user", kind="message")
        message = next(event for event in workspace.logs.read(hit.session) if event.id == hit.id)
        return Image.open(workspace.path / message.pictures[0].file).size == (8, 8)

    def is_erased(name):
        text = f"{name}secret"
        return not files_holding(workspace.path, text) and text.encode() not in copies

    holds = {
        "done": lambda name: True,
        "said": lambda name: workspace.search(f"{name}one", role="user"),
        "noted": lambda name: workspace.search(f"{name}two", role="user"),
        "said_last": lambda name: workspace.search(f"{name}three", role="user"),
        "erased": is_erased,
        "remembered": lambda name: f"Likes the {name} bees" in memories and f" {name} " in pages,
        "rule": lambda name: f"Never run {name} `shell({name} *)`" in rules,
        "reminder": lambda name: name in delivered,
        "delivered": lambda name: True,
        "key": lambda name: secret_store.get(name) in (f"first-{name}", f"second-{name}"),
        "key_erased": lambda name: not files_holding(root / "home", f"a-key-{name}secret"),
        "picture": picture_is_whole,
        "undone": lambda name: (root / name / "undone.txt").read_text() == ORIGINAL,
    }
    assert [(kind, name) for kind, name in steps if not holds[kind](name)] == []
    for file in root.glob("zq*/*.txt"):  # Whatever was interrupted, no file is half written.
        assert file.read_text() in (ORIGINAL, "changed", f"{file.parent.name}secret"), file
