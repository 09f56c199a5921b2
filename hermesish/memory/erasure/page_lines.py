"""Finds erased text on a page of memories, where an item may be escaped or wrapped."""

from collections.abc import Collection
from pathlib import Path

from hermesish.files import decode
from hermesish.memory.erasure.text_matcher import Matcher, remove_lines
from hermesish.memory.topics.item_text import from_markdown
from hermesish.memory.topics.page import Item, Page, without_markers
from hermesish.store.markdown import TOPICS_FOLDER


def is_page(root: Path, path: Path, data: bytes) -> bool:
    """Or a copy of one, such as a restore leaves in .history."""
    return path.is_relative_to(root / TOPICS_FOLDER) or b"<!-- hermesish revision " in data


def erased_items(page: Page, matcher: Matcher, ids: Collection[str]) -> list[Item]:
    return [
        item
        for item in page.items
        if item.id in ids or matcher.is_in([item.text, typed_text(page, item)])
    ]


def typed_text(page: Page, item: Item) -> str:
    """With the user's own comments. The date and id in our marker are not the user's words."""
    return without_markers(" ".join(page.lines[item.start : item.end]))


def erased_prose(page: Page, matcher: Matcher) -> set[int]:
    prose = page.prose()
    return matcher.lines_in(prose) | matcher.lines_in(list(map(from_markdown, prose)))


def page_without(data: bytes, matcher: Matcher, ids: Collection[str]) -> bytes | None:
    """None if that leaves no more than its title."""

    def select(lines: list[str]) -> set[int]:
        page = Page("\n".join(lines))
        spans = (range(item.start, item.end) for item in erased_items(page, matcher, ids))
        return erased_prose(page, matcher).union(*spans)

    rest = remove_lines(data, select)[0]
    return None if rest != data and Page(decode(rest).text).has_only_a_title() else rest
