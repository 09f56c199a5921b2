"""A system-call filter for what Linux's namespaces leave open.

A Unix socket, such as Docker's or the desktop keyring's, answers even on a read-only disk, and the
kernel's own keyring is inherited.
"""

import errno
import socket
import struct
from typing import NamedTuple


class _Architecture(NamedTuple):
    audit_number: int
    socket: int
    socketpair: int
    keyring_calls: tuple[int, ...]


ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": _Architecture(0xC00000B7, 198, 199, (217, 218, 219)),
}
_IO_URING_SETUP = 425  # A ring can open a socket without the system call.
_FIRST_X32_CALL = 0x40000000
_AF_NETLINK = 16

# Classic BPF instructions, and offsets into `struct seccomp_data`.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24


def _instruction(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, skip_if_true, skip_if_false, value)


_ALLOW = _instruction(_RETURN, 0x7FFF0000)
_REFUSE = _instruction(_RETURN, 0x00050000 | errno.EPERM)


def _when(test: int, value: int, body: bytes) -> bytes:
    return _instruction(test, value, skip_if_false=len(body) // 8) + body


def _allow_only(*values: int) -> bytes:
    return b"".join(_when(_IF_EQUAL, value, _ALLOW) for value in values) + _REFUSE


def compile_filter(machine: str) -> bytes:
    calls = ARCHITECTURES[machine]
    # These families reach only the sandbox's own network namespace.
    families = _allow_only(socket.AF_INET, socket.AF_INET6, _AF_NETLINK)
    # One of a pair of datagram sockets could still send to any address.
    kinds = _instruction(_AND, 0xF) + _allow_only(socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
    checks = [
        _instruction(_LOAD, _CALL),
        _when(_IF_AT_LEAST, _FIRST_X32_CALL, _REFUSE),
        *(_when(_IF_EQUAL, call, _REFUSE) for call in (*calls.keyring_calls, _IO_URING_SETUP)),
        _when(_IF_EQUAL, calls.socket, _instruction(_LOAD, _FIRST_ARGUMENT) + families),
        _when(_IF_EQUAL, calls.socketpair, _instruction(_LOAD, _SECOND_ARGUMENT) + kinds),
        _ALLOW,
    ]
    native = _when(_IF_EQUAL, calls.audit_number, b"".join(checks))
    return _instruction(_LOAD, _ARCHITECTURE) + native + _REFUSE
