from contextlib import asynccontextmanager

import pytest

from hermesish import Agent
from hermesish.tui.app import ChatApp
from tests.support import until


class User:
    """Drives the app through Textual's Pilot, and reads what is on the screen."""

    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot
        self.press = pilot.press

    @property
    def screen(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def submit(self, text):
        self.app.composer.insert(text)
        await self.press("enter")

    async def say(self, *texts):
        for text in texts:
            await self.submit(text)
            await self.idle()

    async def idle(self):
        await until(lambda: not self.app.controller.busy)
        await self.pilot.pause()

    async def see(self, text):
        try:
            await until(lambda: text in self.screen)
        except TimeoutError:
            pytest.fail(f"{text!r} never appeared on the screen:\n{self.screen}")


@pytest.fixture
def start(workspace):
    @asynccontextmanager
    async def start(size=(80, 24), resume=None, wait=True, **settings):
        app = ChatApp(Agent(workspace, settings, interactive=True), resume)
        async with app.run_test(size=size) as pilot:
            user = User(app, pilot)
            if wait:
                await user.idle()
            yield user

    return start
