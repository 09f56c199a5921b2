"""Other programs' notes and skills, merged with what is here and never overwriting it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hermesish import paths
from hermesish.errors import HermesishError
from hermesish.files import read_text, replace_file
from hermesish.importers import skip_reasons
from hermesish.importers.writer import ImportWriter
from hermesish.nlp.tokenizer import normalize_line
from hermesish.store.file_history import line_hash
from hermesish.store.markdown import without_comments
from hermesish.store.rewrite import read_for_edit
from hermesish.store.skill_files import parse_skill, read_skill, skill_paths, skill_text
from hermesish.text import lazy_pattern, one_line

_BLOCK = lazy_pattern(
    r"```.*?```|(?:^[-*+] .*(?:\n[ \t]+\S.*)*)|(?:.+(?:\n(?![-*+] |```).+)*)", re.M
)
_FENCE = lazy_pattern(r"(^```.*?^```)", re.M | re.S)
_DATED_NAME = lazy_pattern(r"\d{4}-\d\d-\d\d")
_MAX_SKILL_FILE_BYTES = 20_000_000
_DESCRIPTION_LENGTH = 200


def split_blocks(text: str) -> list[str]:
    """Paragraphs, list items and code, each of which is merged whole or not at all."""
    parts = _FENCE.split(text)
    return [
        block.rstrip()
        for at, part in enumerate(parts)
        for block in ([part] if at % 2 else _BLOCK.findall(part))
        if block.strip()
    ]


def merge_file(writer: ImportWriter, source: Path, name: str, *, sections: bool = False) -> None:
    """With `sections`, the source's entries are separated by a line that holds §."""
    if not source.is_file():
        return
    try:
        merge_text(writer, read_text(source).text, name, sections=sections)
    except HermesishError as error:
        writer.workspace.warn(str(error))
        writer.counts.skipped["file that could not be merged"] += 1


def merge_text(writer: ImportWriter, text: str, name: str, *, sections: bool = False) -> None:
    entries = filter(None, map(str.strip, re.split(r"^\s*§\s*$", text, flags=re.M)))
    bullets = ["- " + re.sub(r"\n+", "\n  ", entry.removeprefix("- ")) for entry in entries]
    _merge(writer, name, text, bullets if sections else split_blocks(text), as_is=not sections)


def notes_in(writer: ImportWriter, folder: Path) -> list[tuple[Path, str]]:
    """Each note with a name for our memory folder, which has no subfolders."""
    notes = []
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        folders = file.relative_to(folder).parts[:-1]
        if file.suffix.lower() != ".md" or any(part.startswith(".") for part in folders):
            writer.counts.skipped[skip_reasons.OTHER_FILE] += 1
        elif _DATED_NAME.match(file.name):  # A note's date is read from the start of its name.
            notes.append((file, "-".join([file.stem, *folders])))
        else:
            notes.append((file, "-".join([*folders, file.stem])))
    return notes


def count_other_files(writer: ImportWriter, files: Iterable[Path]) -> None:
    writer.counts.skipped[skip_reasons.OTHER_FILE] += sum(map(Path.is_file, files))


def _merge(
    writer: ImportWriter, name: str, whole: str, blocks: Sequence[str], *, as_is: bool
) -> None:
    history, path = writer.workspace.file_history, writer.workspace.path / name
    template = paths.workspace_template() / name
    # Text that was imported and later deleted or forgotten is not imported again.
    earlier = (item.change for item in history.list_changes() if item.state == "applied")
    imported_hashes = {
        digest
        for change in earlier
        if (change.by, change.path) == ("import", name)
        for digest in change.added
    }
    new: list[str] = []

    def edit(text: str | None) -> str | None:
        is_fresh = text is None or (template.is_file() and text == read_text(template).text)
        present = {normalize_line(block) for block in split_blocks("" if is_fresh else text or "")}
        new[:] = [
            block
            for block in blocks
            if normalize_line(block) not in present
            and not all(
                line_hash(line) in imported_hashes for line in block.split("\n") if line.strip()
            )
            and without_comments(block)
        ]
        if not new:
            return text
        if is_fresh and as_is and not imported_hashes:
            return whole
        merged = (text or "").removesuffix("\n")
        for block in new:
            in_a_list = block[:2] == "- " and merged.rpartition("\n")[2][:2] in ("- ", "  ")
            gap = "\n" if in_a_list or merged.endswith("\n") else "\n\n"
            merged += gap + block if merged else block
        return merged + "\n"

    if writer.dry_run:
        file = read_for_edit(path)
        edit(file.text if file else None)
    else:
        history.change(path, edit, f"imported from {writer.origin}", "import")
    kind = "daily note" if name.startswith("memory/") else "memory file"
    writer.counts.imported[kind] += bool(new)
    writer.counts.skipped[f"{kind} that is here already" if blocks else "empty file"] += not new


def copy_skills(writer: ImportWriter, root: Path) -> None:
    workspace, counts = writer.workspace, writer.counts
    known = set(workspace.skills.all())
    for path in skill_paths(root):
        try:
            completed = _with_front_matter(path)
            skill = parse_skill(completed, path) if completed else read_skill(path)
        except HermesishError as error:
            workspace.warn(str(error))
            counts.skipped["broken skill"] += 1
            continue
        target = workspace.path / path.relative_to(root)
        if skill.name.lower() in known or target.exists():
            counts.skipped["skill whose name is here already"] += 1
            continue
        known.add(skill.name.lower())
        counts.imported["skill"] += 1
        # SKILL.md last, so that a copy that is cut short is done again.
        for file in sorted(path.parent.rglob("*"), key=lambda file: file == path):
            inside = file.relative_to(path.parent)
            is_hidden = any(part.startswith(".") for part in inside.parts)
            leads_out = file != path and not file.resolve().is_relative_to(path.parent.resolve())
            if file.is_file() and (
                is_hidden or leads_out or file.stat().st_size > _MAX_SKILL_FILE_BYTES
            ):
                counts.skipped["hidden, linked or huge file of a skill"] += 1
            elif file.is_file() and not writer.dry_run:
                data = completed.encode() if completed and file == path else file.read_bytes()
                replace_file(target.parent / inside, data)
                (target.parent / inside).chmod(0o600 | file.stat().st_mode & 0o100)


def _with_front_matter(path: Path) -> str | None:
    """A skill that has none is named after its folder, and described by its first paragraph."""
    text = read_text(path).text.strip() if path.is_file() else ""
    if not text or text.startswith("---"):
        return None
    paragraphs = split_blocks(re.sub(r"^#+ .*", "", text, flags=re.M)) or [text.lstrip("# ")]
    return skill_text(path.parent.name, one_line(paragraphs[0], _DESCRIPTION_LENGTH), text)
