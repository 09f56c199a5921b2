"""Tells the model where it runs and what it may do.

The note goes with a message, and only when it has changed, so the cached prefix stays the same.
"""

import platform

from hermesish.agent.session import Session
from hermesish.git_branch import current_branch
from hermesish.prompts import prompt
from hermesish.schema.events import Environment, Message
from hermesish.tools.builtin.shell import shell_name


def record_environment(session: Session, message: Message) -> None:
    context = session.conversation.context
    if not (context and context.tools):
        return
    branch, mode = current_branch(session.folder), session.approvals.mode
    if session.shell.sandbox_warning():
        mode = "edits"
    lacks = ["see pictures"] * (not context.vision)
    lacks += ["search the web"] * (session.settings.web.search == "off")
    text = prompt(
        "environment",
        folder=session.location.folder,
        git=f"git branch {branch}" if branch else "no git repository",
        system=platform.system().replace("Darwin", "macOS"),
        shell=shell_name(),
        mode=prompt(f"mode-{mode}"),
        lacks=f" You cannot {' or '.join(lacks)}." if lacks else "",
    )
    if text != session.conversation.environment_at(message.id):
        session.record(Environment(target=message.id, text=text))
