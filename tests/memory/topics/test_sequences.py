"""Random edits and background writes, against a plain set of the texts that should be known."""

import random
import shutil

import pytest

from tests.support.pages import append, change, cut, edits, page, shown, texts

NAMES = ("preferences", "projects/a", "projects/b")


class Run:
    def __init__(self, workspace, seed):
        self.workspace, self.random, self.known = workspace, random.Random(seed), set()

    def text(self):
        """Unlike any other, or a new line might pass for a deleted one."""
        return "".join(chr(self.random.randrange(0x4E00, 0x9000)) for _ in range(8))

    def lines(self):
        paths = sorted(self.workspace.path.glob("topics/**/*.md"))
        return [(path, text) for path in paths for text in shown(path)]

    def any_page(self):
        path = page(self.workspace, self.random.choice(NAMES))
        append(path, "" if path.exists() else "# Title\n")
        return path

    def add(self):
        append(self.any_page(), f"- {(text := self.text())}\n")
        self.known.add(text)

    def remember(self):
        long_term, text = self.workspace.long_term, self.text()
        long_term.save([long_term.draft(text, namespace=self.random.choice(NAMES))])
        self.known.add(text)

    def reword(self, path, text):
        change(path, text, new := self.text())
        self.known ^= {text, new}

    def delete(self, path, text):
        cut(path, text)
        self.known.remove(text)

    def move(self, path, text):
        line = cut(path, text)
        append(self.any_page(), line)

    def edit(self):
        if (lines := self.lines()) and self.random.random() < 0.7:
            self.random.choice([self.reword, self.delete, self.move])(*self.random.choice(lines))
        else:
            self.add()

    def save_old_buffer(self):
        self.check()
        buffers = {path: path.read_bytes() for path, _ in self.lines()}
        self.remember()
        self.check()
        for path, data in buffers.items():
            path.write_bytes(data)
        self.edit()

    def edit_and_undo(self):
        self.check()
        known, count = set(self.known), len(edits(self.workspace))
        self.edit()
        for edit in edits(self.workspace)[count:]:
            self.workspace.file_history.undo(edit.id)
        self.known = known
        self.check()

    def drop_cache(self):
        shutil.rmtree(self.workspace.path / ".cache", ignore_errors=True)

    def check(self):
        assert texts(self.workspace) == sorted(self.known)
        assert sorted(text for _, text in self.lines()) == sorted(self.known)


@pytest.mark.parametrize("seed", range(4))
def test_the_pages_and_the_memories_end_as_the_user_left_them(workspace, seed):
    run = Run(workspace, seed)
    steps = [run.edit, run.edit, run.remember, run.check]
    steps += [run.save_old_buffer, run.edit_and_undo, run.drop_cache]
    for _ in range(50):
        run.random.choice(steps)()
    run.check()
