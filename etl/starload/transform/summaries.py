"""What a set of fact rows contributes to a summary.

Every measure adds up across the fact's keys, even a count of distinct keys. So a summary stays right if,
for each key that a change touches, its rows' old contribution is taken away and their new one is added.
"""

from collections.abc import Iterable
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starload.model.fact import Fact
from starload.model.summary import ROW_COUNT, Summary
from starload.transform.frames import (
    Mask,
    Numbers,
    codes,
    days_of,
    keep,
    mask,
    numbers,
    or_else,
    put,
    ranks,
    schema_of,
    whole,
)

_ALL = slice(None)
_CALENDAR = {
    "month": lambda days: pc.floor_temporal(days, unit="month"),
    "year": pc.year,
    "weekday": lambda days: pc.day_of_week(days, count_from_zero=False),
}


def contributions(
    fact: Fact, summaries: list[Summary], rows: pa.Table, sign: int, keys: Numbers | None = None
) -> dict[str, pa.Table]:
    """`rows` must be all the rows of their keys. `keys` numbers those, if the caller already has."""
    if not (summaries and len(rows)):
        return {}
    rows = put(rows, _key=codes(rows, fact.group) if keys is None else keys)
    if parts := {part for summary in summaries for part in summary.grain} - set(rows.column_names):
        days = pc.dictionary_encode(whole(rows["date_key"]))
        rows = put(rows, **{p: _CALENDAR[p](days_of(days.dictionary)).take(days.indices) for p in parts})
    summed = {measure.sum for summary in summaries for measure in summary.measures.values()}
    amounts = {name: _Amounts(rows[name]) for name in summed if name}
    return {s.name: _signed(s, _summarise(fact, s, rows, amounts), sign) for s in summaries}


def combined(summary: Summary, parts: Iterable[pa.Table]) -> pa.Table:
    """The parts added up, in the order of their grain, without the rows in which they cancel out."""
    rows = pa.concat_tables(parts)
    cells = _Cells(rows, summary.grain)
    total = cells.table(summary, {name: cells.sum(_Amounts(rows[name])) for name in summary.totals})
    return keep(total, np.any([mask(pc.not_equal(pc.sign(total[n]), 0)) for n in summary.totals], axis=0))


class Totals:
    """Adds up contributions as they come, in memory that follows the summaries' size and not the fact's."""

    def __init__(self, summaries: list[Summary]) -> None:
        self.summaries = summaries
        self._parts: dict[str, list[pa.Table]] = {summary.name: [] for summary in summaries}
        self._lock = Lock()

    def add(self, contributed: dict[str, pa.Table]) -> None:
        """From any thread, and in any order."""
        for summary in (summary for summary in self.summaries if summary.name in contributed):
            with self._lock:
                parts = self._parts[summary.name]
                parts.append(contributed[summary.name])
                if sum(map(len, parts[1:])) > max(1_000_000, len(parts[0])):
                    parts[:] = [combined(summary, parts)]

    def result(self) -> list[tuple[Summary, pa.Table]]:
        return [(s, combined(s, self._parts[s.name])) for s in self.summaries if self._parts[s.name]]


class _Amounts:
    """128-bit values in signed pieces of 32, 32 and 64 bits. Most amounts have only the first."""

    def __init__(self, amounts: pa.ChunkedArray) -> None:
        self.places, end = getattr(amounts.type, "scale", 0), 0
        self.pieces: list[tuple[int, slice, Numbers]] = []
        """Which of the three it is, of which rows, and its values."""
        for values in filter(len, or_else(amounts, 0).chunks):
            if pa.types.is_decimal(values.type):
                halves = np.frombuffer(values.buffers()[1], np.int64, 2 * len(values), 16 * values.offset)
                lower, upper = halves[::2].copy(), halves[1::2]
            else:
                lower = np.asarray(values, np.int64)
                upper = lower >> 63
            low, rows = lower << 32 >> 32, slice(end, end := end + len(values))
            pieces = (low, (lower >> 32) - (low >> 63), upper - (lower >> 63))
            self.pieces += [(place, rows, piece) for place, piece in enumerate(pieces) if piece.any()]


class _Cells:
    """Rows by their cell of a grain. Counting into numbered cells is several times quicker than hashing."""

    def __init__(self, rows: pa.Table, grain: list[str]) -> None:
        self._of_row = ranks(rows, grain).astype(np.intp)
        self._size = int(self._of_row.max(initial=-1)) + 1
        examples = np.empty(self._size, np.int32)
        examples[self._of_row] = np.arange(len(rows), dtype=np.int32)
        self._grain = rows.select(grain).take(examples)

    def count(self, counted: Mask | slice) -> Numbers:
        return np.bincount(self._of_row[counted], minlength=self._size)

    def count_distinct(self, keys: Numbers, counted: Mask | slice) -> Numbers:
        """Most keys lie in one cell, so only the rows that stray from a key's cell need sorting."""
        keys, cells = keys[counted].astype(np.intp), self._of_row[counted]
        homes = np.full(keys.max(initial=-1) + 1, self._size)
        homes[keys] = cells
        strays = np.flatnonzero(homes.take(keys) != cells)
        others = np.unique(keys[strays] * self._size + cells[strays]) % self._size
        return np.bincount(np.concatenate([homes, others]), minlength=self._size)[: self._size]

    def sum(self, amounts: _Amounts, counted: Mask | slice = _ALL) -> pa.Array:
        """Exact: the pieces are added apart, and what they overflow is carried."""
        sums = np.zeros((3, self._size), np.int64)
        for place, rows, piece in amounts.pieces:
            np.add.at(
                sums[place],
                self._of_row[rows],
                piece if isinstance(counted, slice) else piece * counted[rows],
            )
        low, middle, high = sums
        middle += low >> 32
        high += middle >> 32
        joined = np.empty(self._size, [("low", np.int32), ("middle", np.int32), ("high", np.int64)])
        joined["low"], joined["middle"], joined["high"] = sums
        return pa.Array.from_buffers(
            pa.decimal128(38, amounts.places), self._size, [None, pa.py_buffer(joined.view(np.int64))]
        )

    def table(self, summary: Summary, totals: dict[str, Any]) -> pa.Table:
        return put(self._grain, **totals).cast(schema_of(summary.stored))


def _summarise(fact: Fact, summary: Summary, rows: pa.Table, amounts: dict[str, _Amounts]) -> pa.Table:
    cells, totals = _Cells(rows, summary.grain), {}
    for name, measure in summary.measures.items():
        counted: Mask | slice = _ALL
        if fact.reversal and not measure.reversals:
            counted = mask(rows["reversal_date_key"].is_null())
        if measure.sum:
            totals[name] = cells.sum(amounts[measure.sum], counted)
        elif measure.count == "keys":
            totals[name] = cells.count_distinct(numbers(rows["_key"]), counted)
        else:
            filled = mask(rows[measure.count].is_valid())
            totals[name] = cells.count(filled if isinstance(counted, slice) else filled & counted)
    return cells.table(summary, totals | {ROW_COUNT: cells.count(_ALL)})


def _signed(summary: Summary, table: pa.Table, sign: int) -> pa.Table:
    return table if sign > 0 else put(table, **{name: pc.negate(table[name]) for name in summary.totals})
