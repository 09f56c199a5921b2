"""The child process that downloads a model, and converts it where needed."""

import shutil
import time
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from hermesish.llm.builtin.child import Parent

_WEIGHTS = "model.safetensors"
_SIDE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


def _download(parent: Parent, repo: str, name: str, folder: Path, size: int) -> Path:
    class Progress(tqdm):
        done, told = 0, 0.0

        def update(self, n: Any = 1) -> None:
            self.done += int(n or 0)
            if size and (time.monotonic() - self.told > 0.1 or self.done >= size):
                self.told = time.monotonic()
                parent.tell(progress=min(1, self.done / size))

    return Path(hf_hub_download(repo, name, local_dir=folder, tqdm_class=Progress))


def _fetch(parent: Parent, repo: str, gguf: str | None, target: Path) -> None:
    size = get_hf_file_metadata(hf_hub_url(repo, gguf or _WEIGHTS)).size or 0
    target.parent.mkdir(parents=True, exist_ok=True)
    needed = size if gguf else size * 1.6
    if (free := shutil.disk_usage(target.parent).free) < needed:
        parent.tell(short=f"it needs {needed / 1e9:.1f} GB of disk and {free / 1e9:.1f} GB is free")
        return
    parent.tell(available=True)
    parent.listen()  # The user may be asked first.
    parent.end_with_parent(clean_up=True)
    scratch = target.with_suffix(".partial")
    with FileLock(target.with_suffix(".lock")):
        try:
            if not target.exists():
                result = _download(parent, repo, gguf or _WEIGHTS, scratch, size)
                if not gguf:
                    from hermesish.llm.builtin.convert import convert

                    for name in _SIDE_FILES:
                        _download(parent, repo, name, scratch, 0)
                    parent.tell(converting=True)
                    convert(scratch, result := scratch / "converted.gguf")
                result.replace(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    parent.tell(done=True)


def main() -> None:
    parent = Parent()
    task = parent.listen()
    try:
        _fetch(parent, task["repo"], task["gguf"], Path(task["target"]))
    except Exception as error:
        cause = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error
        status = cause.response.status_code if isinstance(cause, HfHubHTTPError) else None
        if status in (401, 403, 404, 410, 451):
            parent.tell(refused=f"the model hub refused it with HTTP {status}")
        else:
            parent.tell(failed=f"HTTP {status}" if status else str(error) or type(error).__name__)


if __name__ == "__main__":
    main()
