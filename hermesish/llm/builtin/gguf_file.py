"""Reads a GGUF file. The gguf package's reader takes many seconds over a large vocabulary."""

import mmap
import struct
from math import prod
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

# The struct format of each type of value, by its number. 8 is a string and 9 an array.
_FORMATS = "BbHhIif?..Qqd"


class GGUFFile:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._position = 0
        magic, _version, tensors, fields = self._unpack("IIQQ")
        if magic != gguf.GGUF_MAGIC:
            raise ValueError("not a GGUF file")
        self.fields: dict[str, Any] = {
            self._string(): self._value(*self._unpack("I")) for _ in range(fields)
        }
        self._tensors = {}
        for _ in range(tensors):
            name, (dimensions,) = self._string(), self._unpack("I")
            *shape, kind, offset = self._unpack(f"{dimensions}QIQ")
            self._tensors[name] = shape[::-1], gguf.GGMLQuantizationType(kind), offset
        self._position += -self._position % gguf.GGUF_DEFAULT_ALIGNMENT

    def tensor(self, name: str, rows: list[int] | slice = slice(None)) -> NDArray[np.float32]:
        shape, kind, offset = self._tensors[name]
        size = gguf.quant_shape_to_byte_shape(shape, kind)
        stored = np.frombuffer(self._data, np.uint8, prod(size), self._position + offset)
        return gguf.dequantize(stored.reshape(size)[rows], kind)

    def _unpack(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._position)
        self._position += struct.calcsize(f"<{layout}")
        return values

    def _string(self) -> str:
        (length,) = self._unpack("Q")
        self._position += length
        return self._data[self._position - length : self._position].decode()

    def _value(self, kind: int) -> Any:
        if kind == gguf.GGUFValueType.STRING:
            return self._string()
        if kind != gguf.GGUFValueType.ARRAY:
            return self._unpack(_FORMATS[kind])[0]
        kind, count = self._unpack("IQ")
        if kind == gguf.GGUFValueType.STRING:
            return [self._string() for _ in range(count)]
        return self._unpack(f"{count}{_FORMATS[kind]}")
