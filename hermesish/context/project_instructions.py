"""The AGENTS.md and CLAUDE.md files that apply in a folder."""

from pathlib import Path

from hermesish.paths import project_root
from hermesish.store.markdown import MarkdownFiles

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")


def instruction_paths(folder: Path, workspace: Path) -> dict[str, Path]:
    """From the git root down, by their paths from the folder. They need not exist."""
    folder = folder.resolve()
    depth = len(folder.relative_to(project_root(folder)).parts)
    return {
        f"{'../' * up or './'}{name}": parent / name
        for up, parent in reversed(list(enumerate([folder, *folder.parents[:depth]])))
        if parent != workspace.resolve()  # Its AGENTS.md is sent already.
        for name in INSTRUCTION_FILES
    }


def project_instructions(folder: Path, files: MarkdownFiles) -> dict[str, str]:
    """Each text once: CLAUDE.md is often a copy of AGENTS.md, a link to it or an import of it."""
    found: dict[str, str] = {}
    for name, path in instruction_paths(folder, files.root).items():
        lines = files.read(path).split("\n")
        imports = ("@AGENTS.md", "@./AGENTS.md", "AGENTS.md")
        text = "\n".join(line for line in lines if line.strip() not in imports).strip()
        if text and text not in found.values():
            found[name] = text
    return found
