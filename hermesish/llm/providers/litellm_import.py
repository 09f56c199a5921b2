"""Imports litellm once, offline and silent, without blocking the event loop."""

import gc
import logging
import os
import sys
import threading
import warnings
from functools import cache
from typing import Any

from hermesish.threads import in_daemon_thread

_QUIET_AND_OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOG": "ERROR",
}
_importing = threading.Lock()


async def load_litellm() -> Any:
    return await in_daemon_thread(_import_litellm)


@cache
def _import_litellm() -> Any:
    for name, value in _QUIET_AND_OFFLINE.items():
        os.environ.setdefault(name, value)
    with _importing:
        # The import takes seconds. These two keep typing smooth meanwhile.
        interval, collecting = sys.getswitchinterval(), gc.isenabled()
        gc.disable()
        sys.setswitchinterval(0.0005)
        try:
            import litellm
        finally:
            sys.setswitchinterval(interval)
            if collecting:
                gc.enable()
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", module="pydantic|litellm")
    return litellm
