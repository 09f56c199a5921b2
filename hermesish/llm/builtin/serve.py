"""The child process that runs llama.cpp's server, closed to everyone but its parent."""

import threading
from pathlib import Path

import xllamacpp

from hermesish.llm.builtin.catalog import CHAT_MODELS, CHECKPOINTS
from hermesish.llm.builtin.child import Parent, usable_cores

# The server notices a cancelled request only between batches. A CPU reads a small batch as
# fast as a large one, so background work yields to the user within seconds.
_CPU_BATCH = 64


def main() -> None:
    parent = Parent()
    task = parent.receive()
    parent.exit_with_parent()
    entry = next(entry for entry in CHAT_MODELS if entry.name == task["name"])

    params = xllamacpp.CommonParams()
    params.model.path = str(entry.path)
    if entry.chat_template:
        params.chat_template = Path(__file__).with_name(entry.chat_template).read_text("utf-8")
    params.n_parallel = entry.slots
    params.n_ctx = task["window"] * entry.slots
    params.n_ctx_checkpoints = CHECKPOINTS
    params.cache_ram_mib = 0  # Each slot keeps its own prefix.
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.api_keys = [task["key"]]
    params.ui = params.endpoint_slots = params.cors_credentials = False
    params.cors_origins = "http://127.0.0.1"
    params.verbosity = 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = usable_cores()
    if not _has_gpu():
        params.n_batch = params.n_ubatch = _CPU_BATCH
        # On a CPU it reads no faster, and writes more slowly as the context grows.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    server = xllamacpp.Server(params)
    parent.send(address=server.listening_address)
    threading.Event().wait()


def _has_gpu() -> bool:
    kinds = xllamacpp.ggml_backend_dev_type
    others = (kinds.GGML_BACKEND_DEVICE_TYPE_CPU, kinds.GGML_BACKEND_DEVICE_TYPE_ACCEL)
    return any(device["type"] not in others for device in xllamacpp.get_device_info())


if __name__ == "__main__":
    main()
