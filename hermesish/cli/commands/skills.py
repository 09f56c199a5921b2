"""`hermesish skills`."""

from typing import Annotated

from typer import Option

from hermesish.cli.options import AsJson, WorkspaceName, command_group, open_workspace
from hermesish.cli.output import print_each, print_result, print_text
from hermesish.schema.results import to_json_dict

app = command_group("List, show and remove skills.")


@app.command("list")
def list_(workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """List the skills, with each one's author and record of use."""
    from hermesish.skills.library import skill_line

    skills = open_workspace(workspace).skills
    infos = [skills.info(skill) for skill in skills.all().values()]
    print_each(as_json, infos, skill_line, if_empty="There are no skills yet.")


@app.command()
def show(name: str, workspace: WorkspaceName = None, as_json: AsJson = False) -> None:
    """Print a skill."""
    from hermesish.skills.library import skill_line

    skills = open_workspace(workspace).skills
    info = skills.info(skill := skills.get(name))
    text = f"{skill_line(info)}\n{info.path}\n\n{skill.body}"
    print_result(as_json, to_json_dict(info) | {"body": skill.body}, text)


@app.command()
def remove(
    name: str,
    yes: Annotated[bool, Option("--yes", "-y", hidden=True)] = False,
    workspace: WorkspaceName = None,
) -> None:
    """Remove a skill's SKILL.md. `history undo` restores it."""
    skills = open_workspace(workspace).skills
    if change := skills.remove(skills.get(name), "removed by the user", "user"):
        print_text(f"Removed {name}. To bring it back: hermesish history undo {change.id}")
