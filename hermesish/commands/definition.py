"""The table of slash commands, one for the TUI and for line mode."""

from collections.abc import Awaitable, Callable
from inspect import getdoc

from msgspec import Struct

from hermesish.agent.agent import Agent
from hermesish.commands.frontend import Frontend
from hermesish.errors import UsageError
from hermesish.text import replace_surrogates

Run = Callable[[Agent, Frontend, str], Awaitable[None]]


class Command(Struct, frozen=True):
    name: str
    arguments: str
    help: str
    run: Run
    any_time: bool = False
    """It changes no request, so it need not wait for a reply to end."""
    needs_model: bool = False

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".strip()


COMMANDS: dict[str, Command] = {}


def command(
    name: str, arguments: str, help: str, *, any_time: bool = False, needs_model: bool = False
) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        COMMANDS[name] = Command(name, arguments, help, run, any_time, needs_model)
        return run

    return register


def function_command(name: str, function: Callable[[str], Awaitable[object]]) -> Command:
    """A plugin's command, which shows what the function returns."""

    async def run(agent: Agent, frontend: Frontend, argument: str) -> None:
        if (result := await function(argument)) is not None:
            frontend.show(replace_surrogates(str(result)))

    summary = (getdoc(function) or "").partition("\n")[0].rstrip(".")
    return Command(name, "[TEXT]", summary, run)


def parse_list_number(number: str, size: int, what: str) -> int:
    if size == 0:
        raise UsageError(f"There is no {what}.")
    if not (number.isdecimal() and len(number) < 9 and 1 <= int(number) <= size):
        raise UsageError(f"Give the number of a {what}, from 1 to {size}.")
    return int(number) - 1
