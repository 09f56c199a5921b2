import random
from pathlib import Path

import pytest
from PIL import Image

from hermesish.errors import UsageError
from hermesish.integrations.backup import back_up, restore_backup
from hermesish.pictures import read_picture
from tests.support import chatter
from tests.support.documents import sent_pictures, write_picture
from tests.support.server import Say, refuse


@pytest.fixture
def seeing(open_agent):
    write_picture("shot.png")
    return open_agent(model={"vision": True})


def stored(workspace):
    return list((workspace.path / ".history" / "pictures").glob("*"))


def notices(updates):
    return " ".join(update.text for update in updates if getattr(update, "warning", False))


async def test_a_picture_is_scaled_down_and_stored_beside_the_log(seeing, open_agent, server):
    noise = random.Random(0).randbytes(1500 * 1000 * 3)
    Image.frombytes("RGB", (1500, 1000), noise).save("写真.JPG")
    await seeing.send("＠写真.JPGと @shot.png を見て")
    large, small = sent_pictures(server.sent()[0])
    assert (large.format, small.format, small.size) == ("JPEG", "PNG", (64, 48))
    assert large.width * large.height <= 1_150_000 and round(large.width / large.height, 2) == 1.5
    assert seeing.session.log.path.stat().st_size < 5000 and len(stored(seeing.workspace)) == 2
    assert seeing.session.layout().message_tokens[seeing.conversation.messages[0].id] > 1500
    Path("shot.png").unlink()
    later = open_agent(model={"vision": True})
    later.resume(seeing.session_id, fork=True)
    await later.send("And now?")
    assert server.sent()[1]["messages"][1] == server.sent()[0]["messages"][1]


async def test_read_file_shows_a_picture_after_the_results_of_its_round(seeing, server):
    calls = [("read_file", {"path": "shot.png"}), ("read_file", {"path": "."})]
    server.script(Say(calls=calls), "Red.")
    await seeing.send("Look")
    assert [picture.getpixel((0, 0)) for picture in sent_pictures(server.sent()[1])] == [
        (255, 0, 0)
    ]
    await seeing.send("Thanks")
    before, after = (request["messages"] for request in server.sent()[1:])
    assert after[: len(before)] == before


async def test_a_model_that_cannot_see_is_told_so_and_so_is_the_user(user, server, updates):
    write_picture("shot.png")
    (result,) = await user.turn(("read_file", {"path": "shot.png"}), text="See @shot.png")
    assert "cannot see" in result and "You cannot see it" in server.last
    assert sent_pictures(server.sent()[-1]) == [] and "model.vision" in notices(updates)


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_refused_picture_does_not_fail_the_chat(seeing, server, updates, status):
    refusal = refuse(status, "image input is not supported")
    server.defaults["chat"] = lambda request: refusal if sent_pictures(request) else Say("Blind.")
    assert await seeing.send("@shot.png") == "Blind."
    assert "without pictures" in notices(updates)


async def test_a_deleted_picture_is_named_as_such(seeing, server):
    await seeing.send("@shot.png")
    stored(seeing.workspace)[0].unlink()
    await seeing.send("Again")
    assert sent_pictures(server.sent()[1]) == [] and "has been deleted" in server.last


async def test_a_log_cannot_name_another_file_as_its_picture(seeing, open_agent, server):
    await seeing.send("@shot.png")
    log, name = seeing.session.log.path, seeing.conversation.messages[0].pictures[0].file
    log.write_text(log.read_text().replace(name, str(Path("shot.png").resolve())))
    later = open_agent(model={"vision": True})
    later.resume(seeing.session_id, fork=True)
    await later.send("Again")
    assert sent_pictures(server.sent()[1]) == []


async def test_compression_drops_old_pictures(seeing, server):
    await seeing.send("@shot.png")
    for seed in range(5):
        await seeing.send(chatter(seed, 300))
    await seeing.compress()
    await seeing.send("Go on")
    assert sent_pictures(server.sent()[-1]) == []


async def test_incognito_stores_none(open_agent, workspace, server):
    write_picture("shot.png")
    await open_agent(incognito=True, model={"vision": True}).send("@shot.png")
    assert len(sent_pictures(server.sent()[0])) == 1 and stored(workspace) == []


async def test_a_picture_goes_with_its_message_and_with_its_session(seeing, workspace, tmp_path):
    await seeing.send("My passport: @shot.png")
    await seeing.send("My cat: @shot.png")
    cat, session = seeing.conversation.messages[2].pictures[0], seeing.session_id
    seeing.new_session()
    back_up(workspace.path, tmp_path / "saved.zip")
    workspace.forget("passport")
    restore_backup(tmp_path / "saved.zip", workspace.path, print, force=True)
    assert stored(workspace) == [workspace.path / cat.file]
    workspace.delete_session(session)
    assert stored(workspace) == []


@pytest.mark.parametrize(
    ("mode", "colour", "name", "seen"),
    [
        ("RGBA", (0, 0, 0, 0), "a.png", 255),
        ("I;16", 0x8000, "a.png", 128),
        ("CMYK", (0, 0, 0, 255), "a.jpg", 0),
        ("P", 0, "a.gif", 0),
        ("1", 1, "a.bmp", 255),
        ("L", 90, "a.tiff", 90),
    ],
)
def test_each_kind_of_picture_keeps_its_shade(mode, colour, name, seen):
    Image.new(mode, (8, 8), colour).save(name)
    Path("sent").write_bytes(read_picture(Path(name), name).data)
    assert Image.open("sent").getpixel((4, 4)) == (seen,) * 3


def test_a_photograph_is_turned_upright_and_loses_its_metadata():
    (exif := Image.Exif()).update({274: 6, 271: "SecretCam"})
    write_picture("photo.jpg", exif=exif)
    picture = read_picture(Path("photo.jpg"), "photo.jpg")
    assert picture.size == (48, 64) and b"SecretCam" not in picture.data


async def test_a_bad_picture_is_refused_with_its_cause(seeing, server):
    Path("text.png").write_text("not a picture")
    write_picture("cut.png", (400, 400))
    Path("cut.png").write_bytes(Path("cut.png").read_bytes()[:200])
    Image.new("1", (10_000, 9000)).save("huge.png")
    for number in range(21):
        write_picture(f"{number}.png", (2, 2))
    many = " ".join(f"@{number}.png" for number in range(21))
    causes = {"@text.png": "not a picture", "@cut.png": "truncated", "@huge.png": "80 megapixels"}
    for text, cause in (causes | {many: "at most 20"}).items():
        with pytest.raises(UsageError, match=cause):
            await seeing.send(text)
    assert server.requests == [] == stored(seeing.workspace)
