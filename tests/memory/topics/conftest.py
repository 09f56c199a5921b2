import pytest

from tests.support.pages import page


@pytest.fixture
def likes(workspace):
    """The page of three preferences."""
    for text in ("Likes green tea", "Prefers window seats", "Hates coriander"):
        workspace.remember(text, namespace="/preferences")
    return page(workspace, "preferences")
