"""What a chat's commands share from one turn to the next."""

from msgspec import Struct

from hermesish.tools.approval import Approvals
from hermesish.tools.jobs import Jobs
from hermesish.tools.sandbox.policy import Policy
from hermesish.tools.sandbox.sandbox import Sandbox


class ShellSession(Struct, frozen=True):
    approvals: Approvals
    sandbox: Sandbox
    jobs: Jobs

    @property
    def wants_sandbox(self) -> bool:
        return self.approvals.mode == "sandbox"

    async def sandbox_policy(self) -> Policy:
        return await self.sandbox.policy(is_in_use=bool(self.jobs.running))

    def sandbox_warning(self) -> str:
        """For the user, when the mode is `sandbox` and there is none."""
        problem = self.sandbox.problem() if self.wants_sandbox else ""
        return problem and f"{problem} Every command will need your approval."

    async def close(self) -> None:
        try:
            await self.jobs.close()
        finally:
            self.sandbox.close()
