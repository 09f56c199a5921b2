from pathlib import Path

import pytest

from hermesish.errors import UsageError
from tests.support.documents import write_pdf


async def test_a_pdf_is_read_and_attached_as_text(user, server):
    write_pdf("Lease.PDF", "The rent is 900.", "", "Notice: 3 months.")
    expected = "[Page 1]\nThe rent is 900.\n\n[Page 2]\n(no text)\n\n[Page 3]\nNotice: 3 months."
    assert await user.call("read_file", path="Lease.PDF") == expected
    user.agent.clear()
    await user.turn(text="Read @Lease.PDF.")
    assert expected in server.last


async def test_a_scan_and_a_damaged_pdf_are_explained(user):
    write_pdf("scan.pdf", "")
    Path("cut.pdf").write_bytes(Path("scan.pdf").read_bytes()[:60])
    assert "holds no text" in await user.call("read_file", path="scan.pdf")
    with pytest.raises(UsageError, match="cannot be read as a PDF"):
        await user.agent.send("@cut.pdf")


def make_files(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@pytest.mark.parametrize("text", ["What is in @src?", "@src/ has what", "＠srcの中は？"])
async def test_a_folder_is_attached_as_a_listing(user, text):
    make_files("src/a.py", "src/deep/b.py", "src/a.pyc", "src/payroll.csv")
    Path("src/.gitignore").write_text("*.pyc\n")
    await user.open(tools={"deny": ["read_file(*payroll*)"]}).turn(text=text)
    (listing,) = user.agent.conversation.messages[0].attachments
    assert listing.text.split() == [".gitignore", "a.py", "deep/b.py"]


async def test_a_long_listing_keeps_the_top_and_counts_the_rest(user):
    make_files("zebra.md", *(f"data/{number}.csv" for number in range(250)))
    await user.turn(text="@./")
    lines = user.agent.conversation.messages[0].attachments[0].text.split("\n")
    assert lines[-2:] == ["zebra.md", "[… and 51 more, such as in data/]"]


@pytest.mark.parametrize("text", ["@src/無い.md", "@src/gone.py", "Mail me @.", "5 @ 3", "@/"])
async def test_other_mentions_attach_no_folder(user, text):
    make_files("src/a.py")
    await user.turn(text=text)
    assert user.agent.conversation.messages[0].attachments == ()
