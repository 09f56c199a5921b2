"""The child process that runs llama.cpp's server, closed to everyone but its parent."""

import os
import threading

import psutil

from hermesish.llm.builtin.child import Parent


def main() -> None:
    parent = Parent()
    task = parent.listen()
    parent.end_with_parent(clean_up=False)

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = task["path"]
    params.n_ctx = task["window"]
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.api_keys = [task["key"]]
    params.ui = params.endpoint_slots = params.cors_credentials = False
    params.cors_origins = "http://127.0.0.1"
    params.cache_ram_mib = 256
    params.verbosity = 1
    # Threads that wait for one another crawl when the chat model is using the cores too.
    threads = max(1, _threads() // 2) if task["gentle"] else _threads()
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    if task["embeds"]:
        params.embedding = True
        params.n_batch = params.n_ubatch = params.n_ctx
        params.cache_ram_mib = 0
    server = xllamacpp.Server(params)
    parent.tell(address=server.listening_address)
    threading.Event().wait()


def _threads() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Hyper-threads only help where there are very few cores.
    return min(allowed or 1, max(2, psutil.cpu_count(logical=False) or 2), 16)


if __name__ == "__main__":
    main()
