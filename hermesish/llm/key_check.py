"""Trying a pasted key before it is stored."""

import asyncio
import re

from hermesish.config import ModelSettings
from hermesish.errors import HermesishError, UsageError
from hermesish.llm.connect import connect
from hermesish.llm.keys import key_being_verified
from hermesish.llm.types import Request
from hermesish.text import lazy_pattern, mask_secrets

_TIMEOUT_SECONDS = 60
_MIN_KEY_LENGTH, _MAX_KEY_LENGTH = 8, 10_000
_REFUSED = lazy_pattern(r".* refused the API key (\(.*\))\. ", re.S)


def looks_like_a_key(text: str) -> bool:
    """As opposed to a model's name."""
    is_random = re.fullmatch(r"\s*[A-Za-z0-9]{24,}\s*|\s*(sk-|gsk_|xai-|AIza)[\w.-]*\s*", text)
    return bool(is_random) or mask_secrets(text) != text


async def verify_key(settings: ModelSettings, pasted: str) -> str:
    """The key in the pasted text, once the model has answered one tiny request with it."""
    if len(pasted) > _MAX_KEY_LENGTH:
        raise UsageError(f"That is not a key: a key has at most {_MAX_KEY_LENGTH:,} characters.")
    key = re.sub(r"^(export +)?[A-Z_]+(KEY|TOKEN) *= *|^Bearer +", "", pasted.strip()).strip("\"'")
    if not re.fullmatch(r"[!-~]+", key):
        raise UsageError("That is not a key: a key has no spaces, and only ASCII characters.")
    model = connect(settings)
    request = Request([{"role": "user", "content": "Say OK."}], max_tokens=16, is_background=True)
    token = key_being_verified.set(key)
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            await model.prepare(lambda _: None)
            await model.complete(request, lambda _: None)
        return key
    except TimeoutError:
        message = f"{settings.name} gave no answer in {_TIMEOUT_SECONDS} s. Check the network."
    except Exception as error:  # A traceback could show the key.
        message = str(error) or type(error).__name__
        if len(key) >= _MIN_KEY_LENGTH:
            message = message.replace(key, "[secret]")
        if refused := _REFUSED.match(message):  # Its advice is about the environment.
            message = f"The key was refused {refused[1]}. Check that it is whole and still active."
    finally:
        key_being_verified.reset(token)
        await model.close()
    raise HermesishError(message) from None
