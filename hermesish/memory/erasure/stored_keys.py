"""Finds and deletes the stored API keys that an erased text is a part of."""

from hermesish.config import secret_store
from hermesish.errors import HermesishError
from hermesish.memory.erasure.plan import ErasureMatch, ErasurePlan
from hermesish.text import lazy_pattern

# Only for such a text is the keyring opened, which may ask for a password.
_MAY_BE_A_KEY = lazy_pattern(r"[!-~]{12,}")


def add_keys_to_plan(plan: ErasurePlan) -> None:
    parts = [text.strip() for text in plan.texts if _MAY_BE_A_KEY.fullmatch(text.strip())]
    if not parts:
        return

    def holds_text(value: str) -> bool:
        return any(part in value for part in parts)

    try:
        names = [name for name in secret_store.names() if holds_text(secret_store.get(name) or "")]
        files = [
            file.name
            for file in secret_store.leftover_files()
            if holds_text(file.read_text("utf-8", "replace"))
        ]
    except (HermesishError, OSError) as error:
        plan.left.append(f"the stored keys ({error})")
        return
    plan.secrets, plan.has_leftover_secrets = names, bool(files)
    plan.matches += (ErasureMatch("secrets", "stored key", name) for name in names + files)


def erase_keys(plan: ErasurePlan) -> None:
    for name in plan.secrets:
        secret_store.delete(name)
    if plan.has_leftover_secrets:
        secret_store.delete_leftover_files()
