"""Getting a built-in model onto the disk."""

from contextlib import suppress

from msgspec.structs import asdict

from hermesish import paths
from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import CatalogEntry, Source, require_runtime
from hermesish.llm.builtin.child import start_child
from hermesish.llm.types import Activity, Confirm, Notice, Reporter
from hermesish.text import one_line


class Unavailable(HermesishError):
    """This model cannot be used here, but a smaller one might be."""


class RefusedByHub(Unavailable):
    pass


class DownloadFailed(HermesishError):
    """The network or the disk failed, which a smaller model would not fix."""


async def download(entry: CatalogEntry, report: Reporter, confirm: Confirm | None) -> None:
    if not entry.embeds:
        require_runtime(entry.name)
    for source in entry.sources[:-1]:
        with suppress(RefusedByHub):
            return await _download(entry.name, source, report, confirm)
    return await _download(entry.name, entry.sources[-1], report, confirm)


async def _download(name: str, source: Source, report: Reporter, confirm: Confirm | None) -> None:
    where = paths.for_display(source.path.parent)
    report(Activity(f"Looking for {name}"))
    child = await start_child("fetch", asdict(source))
    try:
        while message := await child.receive():
            if "done" in message:
                return
            if "refused" in message:
                raise RefusedByHub(message["refused"])
            if "no_space" in message:
                raise Unavailable(message["no_space"])
            if "failed" in message:
                break
            if "available" in message:
                what = f"{name} ({source.size}) to {where}"
                if confirm and not await confirm(f"Download {what}?"):
                    raise HermesishError(
                        f"{name} was not downloaded. Choose another model with -m, "
                        "or run `hermesish` to pick one."
                    )
                report(Notice(f"Downloading {what}."))
                child.send({"go": True})
            else:
                report(Activity(f"{message['step']} {name}", message.get("progress")))
        cause = one_line(message["failed"] if message else child.log_tail()[-200:], 200)
        raise DownloadFailed(
            f"Could not download {name} to {where} ({cause}). "
            "Check the network and the free space, then try again: the download resumes."
        )
    finally:
        await child.stop()
