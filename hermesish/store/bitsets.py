"""Sets of passage ids as the bits of an int. Python combines a million bits in microseconds."""

import re
from collections.abc import Collection, Iterable

_POSITIONS = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]
_NONZERO_TO_ONE = bytes([0] + [1] * 255)


def from_ids(ids: Collection[int]) -> int:
    data = bytearray(max(ids, default=0) // 8 + 1)
    for id in ids:
        data[id >> 3] |= 1 << (id & 7)
    return int.from_bytes(data, "little")


def to_bytes(bits: int, size: int | None = None) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8 if size is None else size, "little")


def to_ids(bits: int) -> list[int]:
    data = to_bytes(bits)
    # A search for one fixed byte skips the empty stretches fastest.
    used = (match.start() for match in re.finditer(b"\1", data.translate(_NONZERO_TO_ONE)))
    return [8 * index + bit for index in used for bit in _POSITIONS[data[index]]]


def among(data: bytes, ids: Iterable[int]) -> list[int]:
    """Those of the ids that are in a set, given as its bytes."""
    end = 8 * len(data)
    return [id for id in ids if id < end and data[id >> 3] >> (id & 7) & 1]
