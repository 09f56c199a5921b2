"""Edits the pages of a workspace as a user would."""

import os
import re


def page(workspace, name):
    return workspace.path / "topics" / f"{name}.md"


def pages(workspace):
    folder = workspace.path / "topics"
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.md"))


def line_with(path, words):
    (line,) = (line for line in path.read_text().splitlines(keepends=True) if words in line)
    return line


def change(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def cut(path, words):
    change(path, line := line_with(path, words), "")
    return line


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def shown(path):
    """The items as a viewer shows them."""
    return re.findall(r"(?m)^- (.*?) <!--.*-->$", path.read_text())


def texts(workspace, namespace=None):
    return sorted(memory.text for memory in workspace.memories(namespace))


def edits(workspace):
    workspace.catch_up()
    return [item.change for item in workspace.file_history.list_changes() if item.change.edit]


def saved_long_ago(path):
    os.utime(path, (0, 0))
