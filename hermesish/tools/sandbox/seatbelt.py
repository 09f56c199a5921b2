"""The sandbox on macOS. It has not been tried on a Mac."""

from pathlib import Path

from hermesish.tools.processes import Wrapper
from hermesish.tools.sandbox.policy import Policy, Rule

NAME = "Seatbelt"
ADVICE = "It cannot start inside another sandbox."

# Whatever is not named stays forbidden: the network, Unix sockets, the keychain and Apple events.
_BASE_PROFILE = """\
(version 1)
(deny default)
(allow file-read* process-exec process-fork ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max")
  (sysctl-name-prefix "kern.proc.pid.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.version")
  (sysctl-name "kern.usrstack64") (sysctl-name "sysctl.proc_cputype") (sysctl-name "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""
_RULES = {
    "write": "(allow file-write* (subpath {0})) (deny file-write-unlink (literal {0}))",
    "read": "(allow file-read-data file-read-xattr (subpath {0})) (deny file-write* (subpath {0}))",
    "none": "(deny file-read-data file-read-xattr file-write* (subpath {0}))",
}


def wrapper(policy: Policy, temporary: Path) -> Wrapper:
    """In a profile too, a later rule overrides an earlier one."""
    rules = [Rule(temporary / "tmp", "write"), Rule(temporary / "cache", "write"), *policy.rules]
    # Paths are passed as parameters, so that none has to be quoted.
    lines = [_RULES[rule.access].format(f'(param "P{at}")') for at, rule in enumerate(rules)]
    parameters = [f"-DP{at}={rule.path}" for at, rule in enumerate(rules)]
    arguments = ["/usr/bin/sandbox-exec", "-p", _BASE_PROFILE + "\n".join(lines), *parameters]
    variables = {"TMPDIR": str(temporary / "tmp"), "XDG_CACHE_HOME": str(temporary / "cache")}
    return Wrapper(arguments, variables)
