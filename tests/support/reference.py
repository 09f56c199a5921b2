"""Writes docs/reference.md from the program itself. A test fails when the page has drifted."""

import json
import re
import tomllib

import typer.main

from hermesish.cli.app import build_app
from hermesish.commands.dispatch import COMMANDS
from tests.support import ROOT

PAGE = ROOT / "docs" / "reference.md"


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([cell.replace("|", "\\|") for cell in row] for row in lines)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def option(parameter):
    value = (
        "" if parameter.is_flag else f" {parameter.metavar or parameter.name.strip('_').upper()}"
    )
    return f"`{'/'.join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])}{value}`"


def commands(command, path="hermesish"):
    below = getattr(command, "commands", {})
    if not below or path == "hermesish":
        arguments = [
            parameter.metavar or parameter.name.upper()
            for parameter in command.params
            if parameter.param_type_name == "argument"
        ]
        options = [
            option(parameter)
            for parameter in command.params
            if parameter.param_type_name == "option"
            and not parameter.hidden
            and parameter.name not in ("workspace", "as_json")
        ]
        yield [f"`{' '.join([path, *arguments])}`", command.help.split("\n")[0], ", ".join(options)]
    for name, inner in below.items():
        yield from commands(inner, f"{path} {name}".removeprefix("hermesish "))


def settings():
    prefix, about = "", []
    for line in (ROOT / "config.example.toml").read_text().split("\n"):
        if match := re.fullmatch(r"(# )?(\w+) = (.*)", line):
            default = "" if match[1] else f"`{json.dumps(tomllib.loads(line)[match[2]])}`"
            yield [f"`{prefix}{match[2]}`", default, " ".join(about)]
            about = ["Likewise."] if about else []
        elif match := re.fullmatch(r"\[(\w+)\]", line):
            prefix = f"{match[1]}."
            if about:
                yield [f"`[{match[1]}]`", "", " ".join(about)]
            about = []
        elif line.startswith("# "):
            about.append(line[2:].replace("*", "\\*"))
        elif not line:
            about = []


def page():
    slash = [[f"`{command.usage}`", command.help] for command in COMMANDS.values()]
    parts = [
        "# Commands and settings",
        "`make reference` writes this page from the program.",
        "## Commands",
        "Commands that use a workspace take `-w NAME|PATH`, and those that print data take "
        "`--json`. `--help` explains each option.",
        table(["Command", "Does", "Options"], commands(typer.main.get_command(build_app()))),
        "## Slash commands",
        table(["Command", "Does"], slash),
        "## Settings",
        table(["Key", "Default", "Meaning"], settings()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
