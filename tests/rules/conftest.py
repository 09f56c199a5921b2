import pytest

from tests.tools.conftest import User


@pytest.fixture
def user(open_agent, server):
    return User(open_agent, server).open(tools={"approval": "auto"})


@pytest.fixture
def write_rules(workspace):
    def write(text):
        workspace.rules.path.write_text(text, encoding="utf-8")
        return workspace.rules.path

    return write
