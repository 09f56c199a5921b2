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
# Variables that change where or how litellm sends a request.
_SETTINGS = (
    "USE_LITELLM_PROXY",
    "LITELLM_ANTHROPIC_DISABLE_URL_SUFFIX",
    "OPENAI_ORGANIZATION",
    "OPENAI_PROJECT",
    "OR_APP_NAME",
    "OR_SITE_URL",
    "SSL_CERTIFICATE",
    "SSL_ECDH_CURVE",
    "SSL_SECURITY_LEVEL",
    "SSL_VERIFY",
)
_importing = threading.Lock()


def is_configured_by_user() -> bool:
    return any(map(os.environ.get, _SETTINGS))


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
