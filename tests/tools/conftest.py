import pytest

from hermesish.tools.approval import ApprovalAnswer
from tests.support.server import Say


class User:
    """Has the scripted model call tools, and answers what is asked."""

    def __init__(self, open_agent, server):
        self.asked = []
        self.answers = []
        self._open_agent = open_agent
        self._server = server
        self.open()

    def open(self, **settings):
        self.agent = self._open_agent(**settings)
        self.agent.approve = self._approve
        return self

    async def _approve(self, permission):
        self.asked.append(permission)
        answer = self.answers.pop(0) if self.answers else None
        return ApprovalAnswer(answer) if isinstance(answer, str) else answer

    async def turn(self, *calls, text="Go on"):
        before = len(self.agent.conversation.messages)
        self._server.script(*(Say(calls=[call]) for call in calls), "Done.")
        await self.agent.send(text)
        added = self.agent.conversation.messages[before:]
        return [message.text for message in added if message.role == "tool"]

    async def call(self, tool, /, **arguments):
        return (await self.turn((tool, arguments)))[0]


@pytest.fixture
def user(open_agent, server):
    return User(open_agent, server)


@pytest.fixture
def auto_user(user):
    return user.open(tools={"approval": "auto"})
