"""Over encodings and line ends: an edit changes only what its diff shows, and undo restores it."""

import codecs
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hypothesis import assume, given
from hypothesis import strategies as st

from hermesish.files import decode
from hermesish.text_file import TextFile
from hermesish.tools.builtin.files import TOOLS
from hermesish.tools.definition import ToolContext

STYLES = [
    *((encoding, b"") for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp932", "euc_jp")),
    ("iso2022_jp_ext", b""),
    *((f"utf-{bits}", "\ufeff".encode(f"utf-{bits}")) for bits in ("8", "16-le", "16-be")),
    ("utf-32-be", codecs.BOM_UTF32_BE),
]
WORDS = ["tea ", "n=1 ", "\t", "お茶を飲みます。", "これは表です。", "上の段です。"]
# Characters that Python would write with other bytes than these.
SECOND_CODES = {"cp932": [b"\xfb\xfc", b"\xfa\xb1", b"\x87\x90"], "euc_jp": [b"\x8f\xa2\xb7"]}
OPENING = "Notes for the week: 今週の予定をここに書いておきます。"


@dataclass
class Sample:
    """A file as pieces of text, each with the bytes that it is stored as."""

    encoding: str
    bom: bytes
    pieces: list[tuple[str, bytes]]

    def text(self, start=0, end=None):
        return "".join(text for text, _ in self.pieces[start:end])

    def data(self, start=0, end=None):
        return b"".join(data for _, data in self.pieces[start:end])


@st.composite
def samples(draw):
    encoding, bom = draw(st.sampled_from(STYLES))
    ends = draw(st.sampled_from([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"], ["\r\n", "\n"]]))
    # A space after each keeps two ISO-2022-JP escapes apart.
    words = [(f"{word} ", f"{word} ".encode(encoding)) for word in WORDS]
    words += [(data.decode(encoding), data) for data in SECOND_CODES.get(encoding, [])]
    words += [("🍵", "🍵".encode(encoding))] if encoding.startswith("utf") else []
    line_ends = [("\n", end.encode(encoding)) for end in ends]
    lines = st.tuples(st.lists(st.sampled_from(words), max_size=3), st.sampled_from(line_ends))
    pieces = [(OPENING, OPENING.encode(encoding)), line_ends[0]]
    for line, end in draw(st.lists(lines, min_size=1, max_size=8)):
        pieces += [*line, end]
    return Sample(encoding, bom, pieces if draw(st.booleans()) else pieces[:-1])


def patched(text, diff):
    """The text after the change that a diff shows, worked out from the diff alone."""
    lines, result, position = text.removesuffix("\n").split("\n"), [], 0
    has_end = text.endswith("\n")
    for line in diff.split("\n"):
        if hunk := re.match(r"@@ -(\d+)", line):
            result += lines[position : (position := int(hunk[1]) - 1)]
        elif line.startswith("\\"):
            has_end = "gains" in line
        else:
            result += [line[1:]] * (line[0] != "-")
            assert line[0] == "+" or lines[position] == line[1:]
            position += line[0] != "+"
    return "\n".join(result + lines[position:]) + "\n" * has_end


class Editor:
    """The real file tools on one file, with every request approved."""

    def __init__(self, workspace, folder, data):
        self.path = Path(tempfile.mkdtemp(dir=folder)) / "file.txt"
        self.path.write_bytes(data)
        self.asked, self.changes = [], []
        self.context = ToolContext(
            workspace, self.path.parent, self._approve, print, self.changes.append
        )

    async def _approve(self, request):
        self.asked.append(request)

    async def call(self, name, **arguments):
        (tool,) = (tool for tool in TOOLS if tool.name == name)
        await tool.run({"path": "file.txt", **arguments}, self.context)
        return self.path.read_bytes()


@given(sample=samples(), data=st.data())
async def test_an_edit_changes_what_it_shows_and_undo_restores_it(
    workspace, tmp_path, sample, data
):
    start = data.draw(st.integers(2, len(sample.pieces)))
    end = data.draw(st.integers(start, len(sample.pieces)))
    added = data.draw(st.lists(st.sampled_from(["new ", "新しい行です。 ", "\n"]), max_size=4))
    # The mark makes `old` unique.
    sample.pieces.insert(start, ("MARK", "MARK".encode(sample.encoding)))
    old, new = sample.text(start, end + 1), "".join(added)
    original = sample.bom + sample.data()
    assume(decode(original).text == sample.text())
    editor, history = Editor(workspace, tmp_path, original), workspace.file_history

    edited = await editor.call("edit_file", old=old, new=new)

    head, tail = sample.bom + sample.data(0, start), sample.data(end + 1)
    assert edited.startswith(head) and edited.endswith(tail)
    middle = edited[len(head) : len(edited) - len(tail)].decode(sample.encoding)
    assert re.sub("\r\n?", "\n", middle) == new
    (change,), shown = editor.changes, editor.asked[-1].detail
    assert patched(sample.text(), shown) == sample.text().replace(old, new)
    assert history.diff_of(change) == shown
    history.undo(change.id)
    assert editor.path.read_bytes() == original
    history.accept(change.id)
    assert editor.path.read_bytes() == edited

    later = sample.bom + "Later ".encode(sample.encoding)
    editor.path.write_bytes(later + edited.removeprefix(sample.bom))
    history.undo(change.id)
    assert editor.path.read_bytes() == later + sample.data()


@given(sample=samples(), data=st.data())
async def test_writing_the_whole_file_changes_only_the_words_that_differ(
    workspace, tmp_path, sample, data
):
    places = data.draw(st.sets(st.integers(0, len(sample.pieces)), min_size=1, max_size=2))
    for place in sorted(places, reverse=True):
        sample.pieces.insert(place, ("OLD", "OLD".encode(sample.encoding)))
    original = sample.bom + sample.data()
    assume(decode(original).text == sample.text())
    editor = Editor(workspace, tmp_path, original)
    written = await editor.call("write_file", content=sample.text().replace("OLD", "FRESH"))
    assert written == original.replace(*(word.encode(sample.encoding) for word in ("OLD", "FRESH")))


@given(sample=samples(), data=st.data())
async def test_replacing_all_changes_only_the_matches(workspace, tmp_path, sample, data):
    places = data.draw(st.lists(st.integers(2, len(sample.pieces)), min_size=1, max_size=4))
    for place in sorted(places, reverse=True):
        sample.pieces.insert(place, ("OLD", "OLD".encode(sample.encoding)))
    original, new = sample.bom + sample.data(), data.draw(st.sampled_from(["", "OLDER", "\\1"]))
    assume(decode(original).text == sample.text())
    editor = Editor(workspace, tmp_path, original)
    edited = await editor.call("edit_file", old="OLD", new=new, all=True)
    assert edited == original.replace(*(word.encode(sample.encoding) for word in ("OLD", new)))
    assert patched(sample.text(), editor.asked[-1].detail) == sample.text().replace("OLD", new)


@given(sample=samples(), other=samples())
def test_any_new_text_is_stored_as_that_text(sample, other):
    file = TextFile(sample.data(), sample.encoding)
    assume(file.can_hold(other.text()))
    assert file.encode(sample.text()) == sample.data()
    assert TextFile(file.encode(other.text()), sample.encoding).text == other.text()
