"""The six invariants of docs/architecture.md, under any order of user actions and crashes."""

import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from PIL import Image

from hermesish import Agent, HermesishError, Workspace
from hermesish.agent import pins
from hermesish.commands import dispatch
from hermesish.config import secret_store
from hermesish.context.request import replay
from hermesish.llm import tokens
from hermesish.schema import events as ev
from hermesish.store.blobs import BlobStore
from tests.faults.workloads import SilentFrontend, bytes_of_checkpoints
from tests.support import chatter, files_holding
from tests.support.prefix import PREFIX_CHANGING_EVENTS
from tests.support.scripted import Scripted

WINDOW = 4096
STORED_KEY = "a-stored-key-for-tests"


class WorkspaceMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        root = Path(tempfile.mkdtemp(dir=Path.cwd()))
        self.path, self.project = root / "workspace", root / "project"
        self.project.mkdir()
        Image.new("RGB", (8, 8)).save(self.project / "a.png")
        self.kept, self.picture_of = {}, {}
        self.runner = asyncio.Runner()
        self.model = Scripted(WINDOW)
        self.said, self.erased, self.sent, self.previous = [], [], {}, None
        self.open()

    def open(self, session=None):
        now = datetime(2026, 3, 14, tzinfo=UTC)
        self.workspace = Workspace.open(self.path, clock=lambda: now, on_warning=lambda _: None)
        self.agent = Agent(
            self.workspace,
            {"tools": {"approval": "auto"}},
            folder=self.project,
            on_update=self.check_request,
            _models=self.model.as_models(),
        )
        if session:
            self.agent.resume(session)

    def close(self):
        self.runner.run(self.agent.close())
        self.workspace.close()

    def teardown(self):
        self.close()
        self.runner.close()

    def do(self, work):
        async def run():
            result = work()
            if asyncio.iscoroutine(result):
                await result

        with suppress(HermesishError):
            self.runner.run(run())

    def new_word(self):
        return f"zq{len(self.said) + len(self.erased)}x"

    def check_request(self, update):
        if isinstance(update, PREFIX_CHANGING_EVENTS):
            self.previous = None
        elif isinstance(update, ev.Message) and update.model:
            request = self.sent[update.id] = self.model.requests[-1]
            assert tokens.count_request(request) <= WINDOW  # 4; the model checks the rest.
            assert not self.previous or request.messages[: len(self.previous)] == self.previous  # 3
            self.previous = request.messages

    @rule(size=st.sampled_from([10, 400, 1200]), ending=st.sampled_from(["", "fact: ", "note: "]))
    def say(self, size, ending):
        word = self.new_word()
        self.runner.run(
            self.agent.send(f"Never skip {word}. {chatter(size, size)} {ending}{word}-thing")
        )
        self.said.append(word)

    @rule(name=st.sampled_from(["compress", "clear", "undo", "retry", "consolidate"]))
    def command(self, name):
        self.do(getattr(self.agent, name))

    @precondition(lambda self: self.said)
    @rule(in_a_file=st.booleans())
    def save_last_word(self, in_a_file):
        if in_a_file:
            (self.path / "USER.md").write_text(f"- I like {self.said[-1]}\n")
        else:
            self.do(lambda: pins.pin(self.agent.session, f"Mind {self.said[-1]}"))

    @precondition(lambda self: self.said)
    @rule(
        place=st.sampled_from(["RULES.md", "REMINDERS.md", "topics/mine.md"]), by_hand=st.booleans()
    )
    def keep_last_word(self, place, by_hand):
        word, book = self.said[-1], self.workspace.reminders
        if by_hand:
            (self.path / "topics").mkdir(exist_ok=True)
            with (self.path / place).open("a") as file:
                file.write(f"- {'2099-01-01 09:00: ' * (place == 'REMINDERS.md')}Typed {word}\n")
        elif place == "RULES.md":
            self.workspace.rules.add(f"Mind {word}")
        elif place == "REMINDERS.md":
            book.add(book.draft("in 2 days", f"Mind {word}"))
        else:
            self.workspace.remember(f"Likes {word}")
        self.kept.setdefault(word, set()).add(place)

    @rule()
    def show_a_picture(self):
        word = self.new_word()
        self.runner.run(self.agent.send(f"{word} @a.png"))
        self.picture_of[word] = self.path / self.agent.conversation.last("user").pictures[0].file
        self.said.append(word)

    @rule(undone=st.booleans())
    def change_a_file(self, undone):
        word, file = self.new_word(), self.project / f"{len(list(self.project.iterdir()))}.txt"
        file.write_text("as it was")
        self.runner.run(self.agent.send(f"write: {file.name} {word}"))
        assert file.read_text() == word
        self.said.append(word)
        if undone:
            self.runner.run(dispatch.submit(self.agent, SilentFrontend(), "/undo files"))
            assert file.read_text() == "as it was"

    @rule()
    def store_a_key(self):
        secret_store.put("key:somewhere", STORED_KEY)
        (self.project / "settings.env").write_text(f"X={STORED_KEY}")
        self.runner.run(self.agent.send("See @settings.env"))

    @precondition(lambda self: self.agent.conversation.messages)
    @rule(fork=st.booleans())
    def change_session(self, fork):
        self.do(
            lambda: (
                self.agent.resume(self.agent.session_id, fork=True)
                if fork
                else self.agent.new_session()
            )
        )
        self.previous = None

    @precondition(lambda self: self.agent.conversation.messages)
    @rule(length=st.integers(1, 60))
    def crash_in_a_write(self, length):
        session, path = self.agent.session_id, self.agent.session.log.path
        self.close()
        data = path.read_bytes()
        path.write_bytes(data + data.split(b"\n")[-2][:length])
        self.open(session)

    @precondition(lambda self: self.said)
    @rule(pick=st.integers(0, 9))
    def forget(self, pick):
        self.erased.append(self.said.pop(pick % len(self.said)))
        self.workspace.forget(self.erased[-1])
        self.do(self.agent.reload_if_erased)
        self.sent, self.previous = {}, None

    @rule()
    def delete_the_cache(self):
        def results():
            return [
                ask("the garden harbour thing again")
                for ask in (self.workspace.search, self.workspace.recall)
            ]

        self.do(self.agent.index_refresher.close)
        before, calls = results(), self.model.requests
        shutil.rmtree(self.path / ".cache")
        assert (results(), self.model.requests) == (before, calls)  # 2

    @invariant()
    def the_log_replays(self):
        if self.agent.conversation.messages:
            events = self.workspace.logs.read(self.agent.session_id)
            replies = [
                event
                for event in events
                if isinstance(event, ev.Message) and event.role == "assistant"
            ]
            requests = replay(events, BlobStore(self.path / ".history" / "context").get)
            for reply, request in zip(replies, requests, strict=True):
                assert request.messages == self.sent.get(reply.id, request).messages  # 1

    @invariant()
    def nothing_is_lost_and_erased_text_is_gone(self):
        assert all(self.workspace.search(word, role="user") for word in self.said)  # 5
        assert not any(files_holding(self.path, word) for word in [*self.erased, STORED_KEY])  # 6
        copies = bytes_of_checkpoints(self.path) if self.erased else b""
        assert not any(word.encode() in copies for word in self.erased)
        for word, picture in self.picture_of.items():
            assert picture.exists() == (word in self.said)

    @invariant()
    def rules_reminders_and_memories_stay(self):
        entries = self.workspace.reminders.agenda.entries(self.workspace.clock())
        texts = {
            "RULES.md": [rule.text for rule in self.workspace.rules.read().rules],
            "REMINDERS.md": [entry.reminder.text for entry in entries],
            "topics/mine.md": [memory.text for memory in self.workspace.memories()],
        }
        for word in self.said:
            assert all(word in " ".join(texts[place]) for place in self.kept.get(word, ()))


def test_all_six_invariants_hold():
    run_state_machine_as_test(
        WorkspaceMachine,
        settings=settings(
            max_examples=int(os.environ.get("STATE_MACHINE_RUNS", 12)),
            stateful_step_count=20,
            phases=[Phase.generate],
        ),
    )
