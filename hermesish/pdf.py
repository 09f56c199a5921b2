"""The text of a PDF."""

import threading
from contextlib import closing
from pathlib import Path

from hermesish.errors import UsageError

MAX_PAGES = 2000

_pdfium_lock = threading.Lock()  # PDFium is not safe to call from two threads.


def is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"


def pdf_text(source: Path | bytes, name: str) -> str:
    """Each page under its number. It blocks."""
    from pypdfium2 import PdfDocument, PdfiumError

    try:
        with _pdfium_lock, closing(PdfDocument(source)) as document:
            if len(document) > MAX_PAGES:
                raise UsageError(f"{name} is over the limit of {MAX_PAGES:,} pages. Split it.")
            pages = []
            for page in document:
                with closing(page):
                    pages.append(page.get_textpage().get_text_bounded().replace("\r\n", "\n"))
    except PdfiumError as error:
        raise UsageError(f"{name} cannot be read as a PDF. {error}") from error
    if not any(map(str.strip, pages)):
        raise UsageError(f"{name} holds no text. If it is a scan, give its pages as pictures.")
    # PDFium marks a hyphen at the end of a line with U+0002.
    texts = (page.replace("\x02", "-").replace("\0", "").strip() or "(no text)" for page in pages)
    return "\n\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(texts, 1))
