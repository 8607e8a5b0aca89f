"""A column of text, read as its declared type. Each distinct text is read once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starload.errors import UsageError
from starload.model.source import Column, ColumnType
from starload.transform import rules, words
from starload.transform.dates import Dates
from starload.transform.frames import Mask, mask, or_else, whole
from starload.transform.numbers import Numbers
from starload.transform.reading import AMBIGUOUS, Parser, Reading, exclusive, occurring, without
from starload.transform.types import NATIVE, arrow_type

_PARSERS: dict[str, Callable[[pa.Array, Column], Parser]] = {
    **dict.fromkeys(("integer", "decimal", "money"), Numbers),
    **dict.fromkeys(("date", "timestamp"), Dates),
}


@lru_cache(1024)
def _literals(texts: tuple[str, ...], kind: ColumnType, digits: int, places: int) -> pa.Array:
    column = Column(type=kind, digits=digits, places=places)
    native = pa.array([NATIVE + text for text in texts], pa.string())
    return _PARSERS.get(kind, words.Words)(native, column).read(None).values


def literals(texts: Sequence[str], column: Column, strict: bool = True) -> pa.Array:
    """Values from the declaration. One of another type is an error, or else null."""
    values = _literals(tuple(texts), column.type, column.digits, column.places)
    if strict and values.null_count:
        wrong = texts[values.to_pylist().index(None)]
        raise UsageError(f"'{wrong}' does not fit a column of type {column.type}")
    return values


def finished(read: Reading, blank: Mask, column: Column) -> Reading:
    """Makes the blanks null, or fills them, and applies the rules."""
    if blank.any():
        values = without(read.values, blank)
        if column.fill is not None:
            values = pc.if_else(pa.array(blank), literals([column.fill], column)[0], values)
        read = Reading(values, exclusive(read.faults, blank))
    allowed = None if column.allowed is None else literals(column.allowed, column)
    return rules.checked(read, column, allowed)


def _reads_faster_than_it_hashes(texts: pa.Array, column: Column) -> bool:
    if arrow_type(column) != pa.string() or column.allowed or column.pattern:
        return False
    return column.type != "id" or words.plain(texts)


class Cells:
    def __init__(self, texts: pa.Array | pa.ChunkedArray, column: Column, nulls: Sequence[str] = ()) -> None:
        texts = or_else(whole(texts).cast(pa.string()), "")
        self._column = column
        self._index = None
        if not _reads_faster_than_it_hashes(texts, column):
            encoded = texts.dictionary_encode()
            texts, self._index = encoded.dictionary, encoded.indices.to_numpy()
        texts = words.trimmed(texts)
        self._texts = words.bare(texts)
        self._blank = np.asarray(pc.binary_length(self._texts)) == 0
        if nulls:
            self._blank |= mask(pc.is_in(self._texts, pa.array([null.strip() for null in nulls])))
        self._parser = _PARSERS.get(column.type, words.Words)(texts, column)
        self.clues = occurring({clue: where & ~self._blank for clue, where in self._parser.clues.items()})
        """What the distinct texts tell of their file's conventions; see `rows`."""

    def rows(self, where: Mask) -> Mask:
        """The rows that have these of the distinct texts."""
        return where if self._index is None else where.take(self._index)

    def read(self, choice: str | None = None) -> Reading:
        read = finished(self._parser.read(choice), self._blank, self._column)
        values = read.values if self._index is None else read.values.take(self._index)
        return Reading(values, {fault: self.rows(where) for fault, where in read.faults.items()})

    def blank(self) -> Mask:
        return self.rows(self._blank)

    def matching(self, globs: list[str], values: pa.Array) -> Mask:
        """The rows whose text matches a glob, or whose typed value is one of them, regardless of case."""
        globs = [glob.strip() for glob in globs]
        pattern = "|".join(".*".join(map(_escaped, glob.split("*"))) for glob in globs)
        texts = mask(pc.match_substring_regex(self._texts, f"(?is)^(?:{pattern})$"))
        by_value = mask(rules.position(values, literals(globs, self._column, strict=False)).is_valid())
        return self.rows(np.where(self._blank, "" in globs, texts)) | by_value


def _escaped(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


@dataclass(frozen=True)
class Probe:
    """How texts fare as one type. A blank is neither good nor bad; one that reads two ways is good."""

    good: Mask
    bad: Mask
    clues: frozenset[str]
    """Settings that some value proves (".", ",", day_first, month_first), and "currency EUR" and the like."""
    values: pa.Array
    """Null where blank, bad or ambiguous."""


def probe(texts: pa.Array | pa.ChunkedArray, column: Column, nulls: Sequence[str] = ()) -> Probe:
    cells = Cells(texts, column, nulls)
    read, blank = cells.read(), cells.blank()
    faults = [where for fault, where in read.faults.items() if fault != AMBIGUOUS]
    bad = np.logical_or.reduce([np.zeros_like(blank), *faults]) & ~blank
    return Probe(~bad & ~blank, bad, frozenset(cells.clues), read.values)
