"""Asking for an API key, and /key."""

from contextlib import suppress

from hermesish.agent.agent import Agent
from hermesish.commands.definition import command
from hermesish.commands.frontend import Frontend
from hermesish.config import ModelSettings
from hermesish.errors import HermesishError, UsageError
from hermesish.llm import keys
from hermesish.llm.key_check import verify_key
from hermesish.llm.providers.profiles import HOSTED_PROVIDERS, hosted_provider
from hermesish.threads import in_daemon_thread

_USAGE = "/key set [PROVIDER] asks for a key, and /key remove [PROVIDER] deletes one."


async def ensure_keys(
    frontend: Frontend, chat: ModelSettings, summary: ModelSettings | None
) -> bool:
    """Asks for the chat model's key if it lacks one. False if the user gives none.

    The keyring may wait for a password, so it is read here, in a thread, ahead of any request.
    """
    owner = keys.key_owner(chat)
    if owner and not owner.variable_in_use:
        stored = await in_daemon_thread(lambda: keys.stored_key(chat, retry=True))
        if not stored and owner.requires_key and not await ask_for_key(frontend, chat):
            return False
    if summary:
        with suppress(HermesishError):  # The chat can go on, and the first summary reports it.
            await in_daemon_thread(lambda: keys.stored_key(summary))
    return True


async def ask_for_key(frontend: Frontend, model: ModelSettings, pasted: str = "") -> bool:
    """Stores a key that works. False if the user gives up."""
    if (owner := keys.key_owner(model)) is None:
        raise UsageError(f"No key can be stored for {model.name}. {_provider_choices()}")
    key = await frontend.ask_for_key(owner, lambda text: verify_key(model, text), pasted)
    if key is None:
        return False
    await in_daemon_thread(lambda: keys.store_key(owner.name, key))
    variable = owner.variable_in_use
    unused = f" ${variable} is used instead for as long as it is set." if variable else ""
    frontend.show(f"The key works, and is kept in {keys.key_location(owner.name)}.{unused}")
    return True


@command("key", "[set|remove] [NAME]", "List, replace or remove stored API keys")
async def _key(agent: Agent, frontend: Frontend, argument: str) -> None:
    # No message here repeats the argument, which may be a key.
    action, name, *extra = [*argument.split(), "", ""]
    if not action:
        lines = [f"{owner}: in {keys.key_location(owner)}" for owner in keys.stored_owners()]
        frontend.show("\n".join([*(lines or ["No key is stored."]), _USAGE]))
        return
    if action.lower() not in ("set", "remove") or any(extra):
        raise UsageError(f"{_USAGE} Never type the key itself after /key.")
    if action.lower() == "remove":
        await _remove(agent, frontend, name)
    elif not await ask_for_key(frontend, _model_for_name(agent, name)):
        return
    # A model that is connected keeps the key that it started with.
    was_prepared, settings = agent.models.info is not None, agent.settings
    await agent.use_models(settings.model, settings.summary_model, chosen=settings.model_chosen)
    if was_prepared:
        with suppress(HermesishError):  # Its key may be gone. The next message asks for one.
            await agent.prepare()


async def _remove(agent: Agent, frontend: Frontend, name: str) -> None:
    owner = None if name in keys.stored_owners() else keys.key_owner(_model_for_name(agent, name))
    stored_as = owner.name if owner else name
    if not await in_daemon_thread(lambda: keys.remove_key(stored_as)):
        raise UsageError("No such key is stored. /key lists them.")
    frontend.show(f"Removed the key for {stored_as}.")


def _model_for_name(agent: Agent, name: str) -> ModelSettings:
    """A model whose key this name stands for. No name means the chat model."""
    settings = agent.settings
    if not name:
        if not settings.model_chosen:
            raise UsageError(f"No model is chosen yet. {_provider_choices()}")
        return settings.model
    for model in filter(None, (settings.model, settings.summary_model)):
        if (owner := keys.key_owner(model)) and name in (owner.name, model.name):
            return model
    if profile := hosted_provider(name.lower()):
        return ModelSettings(name=profile.chat_model)
    raise UsageError(f"There is no such provider. {_provider_choices()}")


def _provider_choices() -> str:
    return f"Name one of {', '.join(profile.prefix for profile in HOSTED_PROVIDERS)}."
