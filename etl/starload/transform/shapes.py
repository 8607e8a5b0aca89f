"""Texts by shape: `$1,299.00` and `$4,500.25` are both `$9,999.99`.

A column has few shapes even when all its values differ. So the grammar of numbers and dates is plain
Python that runs once for each shape, and the digits are then picked out of the bytes in bulk.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from starload.transform.frames import text_bytes
from starload.transform.reading import Ints

NINES = bytes.maketrans(b"012345678", b"9" * 9)
LONGEST = 120
"""No number or date has more characters."""


def byte_span(shape: str, span: tuple[int, int]) -> tuple[int, int]:
    """A match's span as a start and a length in bytes."""
    start, end = span
    return (len(shape[:start].encode()), len(shape[start:end].encode())) if end > start else (0, 0)


def _strings(offsets: NDArray[np.int32], data: object) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


class Shapes:
    def __init__(self, texts: pa.Array) -> None:
        self._offsets, data = text_bytes(texts)
        self._digits = np.frombuffer(data + b"0", np.uint8) - np.uint8(ord("0"))
        encoded = _strings(self._offsets, data.translate(NINES)).dictionary_encode()
        self.distinct = [shape if len(shape) <= LONGEST else "" for shape in encoded.dictionary.to_pylist()]
        self._index = encoded.indices.to_numpy().astype(np.intp)

    def each(self, facts: list[int] | list[bool], dtype: type = np.int64) -> NDArray[Any]:
        """A fact about each shape, as a fact about each text."""
        return np.asarray(np.array(facts, dtype).take(self._index))

    def number(self, spans: list[tuple[int, int]]) -> Ints:
        """The whole number that each text has in its shape's span of digits; 0 for an empty span."""
        value = np.zeros(len(self._index), np.int64)
        if longest := max((length for _, length in spans), default=0):
            starts = self._offsets[:-1] + self.each([start for start, _ in spans])
            lengths = self.each([length for _, length in spans], np.int8)
            for place in range(longest):
                digit = self._digits[place:].take(starts, mode="clip")
                value = np.where(place < lengths, value * 10 + digit, value)
        return value

    def digits(self, counts: list[int]) -> pa.Array:
        """The first digits of each text, as many as its shape's count, with nothing between them."""
        is_digit = self._digits[:-1] < 10
        found = self._digits[:-1][is_digit] + np.uint8(ord("0"))
        before = np.concatenate([[0], np.cumsum(is_digit, dtype=np.int32)]).take(self._offsets)
        # Each text's digits are cut in two, the wanted and the rest, and the rest are left out.
        cuts = np.repeat(before.astype(np.int32), 2)[:-1]
        cuts[1::2] += self.each(counts, np.int32)
        return _strings(cuts, found).take(np.arange(0, len(cuts) - 1, 2))
