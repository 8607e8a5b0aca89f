"""Small vectorised operations that the builders share."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from starload.model.delivery import Tally
from starload.model.source import Column
from starload.transform.types import arrow_type

Numbers = npt.NDArray[Any]
Mask = npt.NDArray[np.bool_]

SEPARATOR = "\x1f"
"""Joins the parts of a key. No id can hold it: control characters are rejected."""


def schema_of(columns: dict[str, Column]) -> pa.Schema:
    return pa.schema({name: arrow_type(column) for name, column in columns.items()})


def whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(values, pa.ChunkedArray):
        return values
    filled = [chunk for chunk in values.chunks if len(chunk)]
    return filled[0] if len(filled) == 1 else values.combine_chunks()


def or_else(values: pa.Array | pa.ChunkedArray, fill: object) -> pa.Array | pa.ChunkedArray:
    """With `fill` for its nulls. Arrow's own `fill_null` copies even where there are none."""
    return values.fill_null(fill) if values.null_count else values


def numbers(values: pa.ChunkedArray, null: int = -1) -> Numbers:
    return np.asarray(or_else(values, null))


def mask(values: pa.ChunkedArray) -> Mask:
    flags = whole(or_else(values, False))
    bits = np.frombuffer(flags.buffers()[1] or b"", np.uint8)
    # Many times quicker than Arrow's own conversion, which goes bit by bit.
    return np.unpackbits(bits, count=flags.offset + len(flags), bitorder="little")[flags.offset :].view(bool)


def text_bytes(texts: pa.Array) -> tuple[Numbers, bytes]:
    """Where each text starts, with the end of the last, in the bytes of them all."""
    if not len(texts):
        return np.zeros(1, np.int32), b""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, texts.offset * 4)
    return starts - starts[0], data[int(starts[0]) : int(starts[-1])].to_pybytes() if data else b""


def put(table: pa.Table, **columns: Any) -> pa.Table:
    for name, column in columns.items():
        values = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column)
        at = table.schema.get_field_index(name)
        table = table.append_column(name, values) if at < 0 else table.set_column(at, name, values)
    return table


def keep(table: pa.Table, wanted: Mask) -> pa.Table:
    return table if wanted.all() else table.filter(wanted)


def pick(table: pa.Table, positions: Numbers) -> pa.Table:
    """The rows at `positions`, with a row of nulls for -1."""
    if not len(table):
        nulls = {kind: pa.nulls(len(positions), kind) for kind in set(table.schema.types)}
        return pa.table([nulls[kind] for kind in table.schema.types], table.column_names)
    return table.take(pa.array(positions, mask=positions < 0))


def codes(table: pa.Table, names: Iterable[str]) -> Numbers:
    """Numbers the distinct combinations of these columns from 0, in order of appearance. Nulls are equal."""
    return np.asarray(pd.factorize(sparse_codes(table, names))[0])


def ranks(table: pa.Table, names: Iterable[str]) -> Numbers:
    """As `codes`, but in the order in which Postgres would index the columns: bytewise, with nulls last."""
    return dense(sparse_codes(table, names, ordered=True))


def dense(sparse: Numbers) -> Numbers:
    """The same order and the same ties, in numbers from 0 without gaps."""
    if sparse.max(initial=0) > 8 * len(sparse):
        return np.unique(sparse, return_inverse=True)[1]
    occurs = np.zeros(sparse.max(initial=0) + 1, np.int32)
    occurs[sparse] = 1
    return np.asarray(np.subtract(occurs.cumsum(out=occurs), 1, out=occurs).take(sparse))


def sparse_codes(table: pa.Table, names: Iterable[str], ordered: bool = False) -> Numbers:
    """A number for each row, which is the same for rows that agree in these columns and for no others."""
    combined, size = np.zeros(len(table), np.int64), 1
    for column in (table[name] for name in names):
        if column.null_count == len(column):
            continue
        digits, base = _digits(column, ordered)
        if size * base >= 2**62:
            combined, size = dense(combined).astype(np.int64), len(table)
        combined *= base
        combined += digits
        size *= base
    return combined


def _digits(column: pa.ChunkedArray, ordered: bool) -> tuple[Numbers, int]:
    """Whole numbers that lie close together, as keys do, need no hashing."""
    if pa.types.is_signed_integer(column.type):
        low, high = pc.min_max(column).as_py().values()
        if low >= 0 and high < 2**30:
            return numbers(column, high + 1) - low, high + 2 - low
    encoded = pc.dictionary_encode(whole(column), null_encoding="encode")
    digits = encoded.indices.to_numpy()
    if ordered:
        digits = (np.asarray(pc.rank(encoded.dictionary)) - 1).astype(np.int32).take(digits)
    return digits, len(encoded.dictionary)


def distinct(table: pa.Table, names: Sequence[str], last: bool = False) -> pa.Table:
    if table.num_columns == 1 and not last:
        return pa.table([pc.unique(table[0])], table.column_names)
    kinds = dense(sparse_codes(table, names))
    merit = np.arange(len(table), dtype=np.int32)[:: 1 if last else -1]
    best = np.zeros(kinds.max(initial=-1) + 1, np.int32)
    np.maximum.at(best, kinds, merit)
    return keep(table, best.take(kinds) == merit)


def among(rows: pa.Table, others: list[pa.Table], names: list[str]) -> Mask:
    """Which rows agree in these columns with a row of the others."""
    if not any(map(len, others)):
        return np.zeros(len(rows), bool)
    found = codes(pa.concat_tables([table.select(names) for table in (rows, *others)]), names)
    return np.isin(found[: len(rows)], found[len(rows) :])


def differ(left: pa.Table, right: pa.Table, names: Iterable[str]) -> Mask:
    different = np.zeros(len(left), bool)
    for name in names:
        a, b = left[name], right[name]
        different |= mask(pc.coalesce(pc.not_equal(a, b), pc.xor(a.is_null(), b.is_null())))
    return different


def joined(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    texts = [or_else(part.cast(pa.string()), "") for part in parts]
    return texts[0] if len(texts) == 1 else pc.binary_join_element_wise(*texts, SEPARATOR)


def match_ids(table: pa.Table, names: Sequence[str], ignore_case: bool) -> pa.ChunkedArray:
    """What a member is looked up by. It is empty for a blank id."""
    ids = joined([table[name] for name in names])
    ids = pc.utf8_rtrim(ids, SEPARATOR) if len(names) > 1 else ids
    return folded(ids) if ignore_case else ids


def folded(texts: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without its case, however its accents are encoded. Greek has two small forms of one capital."""
    if text_bytes(whole(texts).cast(pa.string()))[1].isascii():
        return pc.ascii_lower(texts)
    return pc.replace_substring(
        pc.utf8_lower(pc.utf8_normalize(texts, "NFC")), "ς", "\N{GREEK SMALL LETTER SIGMA}"
    )


def day_key(day: date) -> int:
    return day.year * 10000 + day.month * 100 + day.day


def day_keys(days: pa.ChunkedArray) -> pa.Array:
    encoded = pc.dictionary_encode(whole(days.cast(pa.date32())))
    parts = [part(encoded.dictionary).to_numpy() for part in (pc.year, pc.month, pc.day)]
    return pa.array(parts[0] * 10000 + parts[1] * 100 + parts[2], pa.int32()).take(encoded.indices)


def days_of(keys: pa.Array | pa.ChunkedArray) -> pa.Array:
    encoded = pc.dictionary_encode(whole(keys))
    days = [date(key // 10000, key // 100 % 100, key % 100) for key in encoded.dictionary.to_pylist()]
    return pa.array(days, pa.date32()).take(encoded.indices)


def is_good(rows: pa.Table) -> Mask:
    return mask(rows["_reason"].is_null())


def rejecting(rows: pa.Table, bad: Mask, reason: str) -> pa.Table:
    """Gives `reason` to those bad rows that have none yet."""
    if not bad.any():
        return rows
    return put(rows, _reason=pc.coalesce(rows["_reason"], pc.if_else(bad, reason, None)))


def tally(rows: pa.Table, **outcomes: Mask) -> Tally:
    files, counted = numbers(rows["_file"]), Tally()
    for outcome, chosen in outcomes.items():
        for found in pc.value_counts(files[chosen]).to_pylist():
            counted[found["values"], outcome] += found["counts"]
    return counted
