"""The ways to reach the user outside a chat: the desktop's notifications, and ntfy."""

import hashlib
import html
import shutil
import subprocess
import sys
from functools import partial

from hermesish.errors import HermesishError
from hermesish.llm.http_client import is_loopback
from hermesish.reminders.delivery import Channel, Notification
from hermesish.text import one_line, printable

_TIMEOUT_SECONDS = 10
_MAX_DESKTOP_CHARACTERS = 1000
# ntfy turns a message of 4,096 bytes or more into an attachment.
_MAX_NTFY_BYTES = 4000
_APPLESCRIPT = (
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
)


def outside_channels(ntfy: str | None) -> dict[str, Channel]:
    channels: dict[str, Channel] = {}
    if program := desktop_program():
        channels["desktop"] = partial(_notify_desktop, program)
    if ntfy:
        channels["ntfy"] = partial(_publish, ntfy)
    return channels


def desktop_program() -> str | None:
    return shutil.which("osascript" if sys.platform == "darwin" else "notify-send")


def _notify_desktop(program: str, notification: Notification) -> None:
    text = printable(notification.text)[:_MAX_DESKTOP_CHARACTERS]
    if program.endswith("osascript"):
        arguments = ["-e", _APPLESCRIPT, notification.heading, text]
    else:  # notify-send reads backslashes as escapes, and the desktop reads tags as markup.
        body = html.escape(text, quote=False).replace("\\", "\\\\")
        arguments = ["--app-name=hermesish", "--expire-time=0", "--", notification.heading, body]
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise HermesishError("The desktop's notifications did not answer.") from None
    except OSError as error:
        raise HermesishError(f"Could not start {program}: {error.strerror}.") from None
    if done.returncode:
        cause = one_line(done.stderr.decode(errors="replace"), 200) or f"status {done.returncode}"
        raise HermesishError(f"The desktop notification failed: {cause.rstrip('.')}.")


def _publish(address: str, notification: Notification) -> None:
    """The topic and a token in the address are secrets, so errors name only the host."""
    import httpx

    due, text = notification.due, printable(notification.text).encode()
    if len(text) > _MAX_NTFY_BYTES:
        text = f"{text[:_MAX_NTFY_BYTES].decode(errors='ignore')}…".encode()
    identity = f"{due.entry.id} {due.entry.typed_at.timestamp()} {due.occurrence}"
    headers = {
        "Title": notification.heading,
        # If it is sent again after a crash, the phone replaces the first one.
        "X-Sequence-ID": hashlib.sha256(identity.encode()).hexdigest()[:20],
    }
    host = httpx.URL(address).host
    try:
        response = httpx.post(
            address,
            content=text,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            trust_env=not is_loopback(address),
        )
    except httpx.HTTPError as error:
        raise HermesishError(f"Could not reach ntfy at {host} ({type(error).__name__}).") from None
    if not response.is_success:
        is_refused = response.status_code in (401, 403)
        fix = f"Check the {'token' if is_refused else 'address'} in reminders.ntfy."
        status = f"{response.status_code} {response.reason_phrase}"
        is_ours = response.status_code < 500 and response.status_code != 429
        raise HermesishError(f"ntfy at {host} answered {status}.{f' {fix}' * is_ours}")
