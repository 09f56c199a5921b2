import pytest

from hermesish import Workspace


class Vault:
    def __init__(self, path):
        self.path = path
        path.mkdir()

    def write(self, name, content):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def fill(self, count):
        for number in range(count):
            self.write(f"bulk/{number}.md", f"Shelf {number} holds crate{number}.")


@pytest.fixture
def vault(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMESISH_NOTES__FOLDERS", '["~/notes"]')
    return Vault(tmp_path / "notes")


@pytest.fixture
def cited(clock, warnings):
    """Searches in a newly opened workspace, as the command does."""

    def cited(query, **settings):
        with Workspace.open(settings=settings, clock=clock, on_warning=warnings.append) as opened:
            return [hit.citation for hit in opened.search(query, kind="note")]

    return cited
