"""Decodes the subset of UBJSON that XGBoost writes. XGBoost's own parser does not validate lengths."""

from io import BytesIO

import numpy as np

from provenn.perturbation.backends.schema import JsonObject

type JsonValue = dict[str, JsonValue] | list[JsonValue] | str | float | bool | None

_NUMBER_DTYPES = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_NUMBER_DTYPES |= {b"u": ">u2", b"m": ">u4", b"M": ">u8"}
_CONSTANTS = {b"T": True, b"F": False, b"Z": None}


def parse_ubjson(contents: bytes) -> JsonObject:
    """Parse `contents` as `json.loads` would. Raise ValueError if it is truncated or malformed."""
    document = _Decoder(contents).read_value()
    if not isinstance(document, dict):
        raise ValueError(f"the top-level value is a {type(document).__name__}, not an object")
    return document


class _Decoder:
    def __init__(self, contents: bytes) -> None:
        self._contents, self._stream = contents, BytesIO(contents)

    def read_value(self) -> JsonValue:
        if self._consume_marker(b"{"):
            fields = {}
            while not self._consume_marker(b"}"):
                key = self._read_string()
                if key in fields:  # XGBoost might use the other value
                    raise ValueError(f"the key {key!r} is duplicated")
                fields[key] = self.read_value()
            return fields
        if self._consume_marker(b"[$"):
            type_marker = self._read_bytes(1)
            return self._read_numbers(type_marker, self._read_length(b"#L"))
        if self._consume_marker(b"["):
            return [self.read_value() for _ in range(self._read_length(b"#L"))]
        if self._consume_marker(b"S"):
            return self._read_string()
        type_marker = self._read_bytes(1)
        return _CONSTANTS[type_marker] if type_marker in _CONSTANTS else self._read_numbers(type_marker, 1)[0]

    def _read_string(self) -> str:
        return self._read_bytes(self._read_length(b"L")).decode()

    def _read_length(self, marker: bytes) -> int:
        if self._read_bytes(len(marker)) != marker:
            raise ValueError(f"the length marker {marker!r} is missing before byte {self._stream.tell()}")
        return int.from_bytes(self._read_bytes(8))

    def _read_numbers(self, type_marker: bytes, count: int) -> list[JsonValue]:
        if type_marker not in _NUMBER_DTYPES:
            raise ValueError(f"unknown type marker {type_marker!r} before byte {self._stream.tell()}")
        dtype = np.dtype(_NUMBER_DTYPES[type_marker])
        numbers: list[JsonValue] = np.frombuffer(self._read_bytes(count * dtype.itemsize), dtype).tolist()
        return numbers

    def _consume_marker(self, marker: bytes) -> bool:
        return self._contents.startswith(marker, self._stream.tell()) and bool(self._read_bytes(len(marker)))

    def _read_bytes(self, count: int) -> bytes:
        if count > len(self._contents) - self._stream.tell():
            raise ValueError(
                f"the data is truncated: {count} bytes are required at offset {self._stream.tell()}"
            )
        return self._stream.read(count)
