from contextlib import ExitStack

import pytest

from tests.support.providers.base import KEY


@pytest.fixture
def start(monkeypatch):
    """Starts a stand-in of the given class."""
    monkeypatch.setenv("STAND_IN_KEY", KEY)
    with ExitStack() as running:

        def start(family):
            stand_in = running.enter_context(family())
            if stand_in.prefix == "openai":
                monkeypatch.setenv("OPENAI_API_BASE", stand_in.url)
            return stand_in

        yield start
