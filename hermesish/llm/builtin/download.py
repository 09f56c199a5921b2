"""Getting a built-in model onto the disk."""

from hermesish import paths
from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import Entry
from hermesish.llm.builtin.child import Child
from hermesish.llm.types import Activity, Confirm, Notice, Report
from hermesish.text import one_line


class Unavailable(HermesishError):
    """This model cannot be had here, but a smaller one might."""


class DownloadFailed(HermesishError):
    """The network or the disk failed, which a smaller model would not cure."""


async def download(entry: Entry, report: Report, confirm: Confirm | None) -> None:
    where = paths.for_display(entry.path.parent)
    report(Activity(f"Looking for {entry.name}"))
    child = Child()
    try:
        await child.start(
            "fetch", {"repo": entry.repo, "gguf": entry.gguf, "target": str(entry.path)}
        )
        while message := await child.listen():
            if "done" in message:
                return
            if reason := message.get("refused") or message.get("short"):
                raise Unavailable(reason)
            if "failed" in message:
                break
            if "available" in message:
                what = f"{entry.name} ({entry.size}) to {where}"
                if confirm and not await confirm(f"Download {what}?"):
                    raise HermesishError(
                        f"{entry.name} was not downloaded. Choose another model with -m, "
                        "or run `hermesish` to pick one."
                    )
                report(Notice(f"Downloading {what}."))
                child.tell({"go": True})
            elif "converting" in message:
                report(Activity(f"Converting {entry.name}"))
            else:
                report(Activity(f"Downloading {entry.name}", message["progress"]))
        cause = one_line(message["failed"] if message else child.last_words()[-200:], 200)
        raise DownloadFailed(
            f"Could not download {entry.name} to {where} ({cause}). "
            "Check the network and the free space, then try again."
        )
    finally:
        await child.stop()
