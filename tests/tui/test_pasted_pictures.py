import os
import sys
from pathlib import Path

import pytest
from textual.events import Paste

from tests.support.documents import sent_pictures, write_picture


@pytest.mark.skipif(sys.platform != "linux", reason="The clipboard is a stand-in for wl-paste.")
async def test_ctrl_v_attaches_the_picture_in_the_clipboard(start, server, tmp_path, monkeypatch):
    write_picture(tmp_path / "copied.png")
    (tmp_path / "wl-paste").write_text(f"#!/bin/sh\ncat {tmp_path}/copied.png\n")
    (tmp_path / "wl-paste").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    async with start(model={"vision": True}) as user:
        await user.press(*"See", "ctrl+v")
        await user.see("See @pasted-1.png")
        await user.say("please")
        await user.see("Attached pasted-1.png, 64×48")
    assert len(sent_pictures(server.sent()[0])) == 1


@pytest.mark.parametrize("quote", ["'{}' ".format, lambda path: path.replace(" ", "\\ ")])
async def test_a_dropped_picture_is_attached(start, server, quote):
    write_picture(path := Path("Screen shot (2).png").resolve())
    async with start(model={"vision": True}) as user:
        user.app.post_message(Paste(quote(str(path))))
        await user.see('@"')
        await user.say("What is it?")
    assert len(sent_pictures(server.sent()[0])) == 1
