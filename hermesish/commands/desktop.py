"""The user's editor and clipboard."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from hermesish.errors import HermesishError
from hermesish.pictures import ScaledPicture, scaled


def run_editor(path: Path) -> None:
    found = next(filter(shutil.which, ("nano", "vim", "vi", "notepad")), "")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or found
    fix = f"Set $EDITOR, or open {path} in any editor."
    if not editor.strip():
        raise HermesishError(f"No editor was found. {fix}")
    try:
        command = [editor] if shutil.which(editor) else shlex.split(editor)
        code = subprocess.call([*command, str(path)])
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise HermesishError(f"Could not start the editor `{editor}`: {cause}. {fix}") from error
    if code:
        raise HermesishError(f"The editor `{editor}` ended with status {code}.")


def copy_to_clipboard(text: str) -> bool:
    import pyperclip

    try:
        pyperclip.copy(text)
        # Its helper programs can fail without a word.
        return pyperclip.paste().split() == text.split()
    except (pyperclip.PyperclipException, OSError, UnicodeError):
        return False


def picture_in_clipboard() -> ScaledPicture | None:
    """On Linux this needs wl-paste or xclip. It blocks."""
    from PIL import Image, ImageGrab

    try:
        content = ImageGrab.grabclipboard()
        return scaled(content) if isinstance(content, Image.Image) else None
    except (NotImplementedError, OSError, ValueError, Image.DecompressionBombError) as error:
        raise HermesishError(f"Could not read a picture from the clipboard: {error}") from error
