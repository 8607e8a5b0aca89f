"""Sorts a fact's rows by key on disk, so that they can be built a range of keys at a time.

Each part is sorted as it is written, and cut into slices. A bucket takes from every part the slices that
reach into its range. Rows then come to Postgres in the order of its index, which is much quicker for it.
"""

from bisect import bisect
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from starload.model.fact import Fact
from starload.stages.job import Extracted, Job
from starload.stages.work import Work
from starload.transform.frames import folded, joined, mask, numbers, put, ranks, whole

BUCKET_ROWS = 160_000
SLICE_BYTES = 2 << 20
_SAMPLES = 128
"""The keys that are drawn for each bucket's worth of rows."""
_GOLDEN_RATIO = 1.618033988749895


@dataclass(frozen=True)
class Bucket:
    """The keys from `low` up to `high`, or to the end. A key, however it is spelled, is in one bucket."""

    number: int
    low: str
    high: str | None
    last_of: list[str]
    """The parts that no later bucket reads."""


@dataclass(frozen=True)
class Sorter:
    slices: int
    odds: float
    """The chance that a row's key is drawn for the sample."""

    def write(self, work: Work, name: str, fact: Fact, rows: pa.Table) -> dict[str, pa.Table]:
        """Writes a part, and gives what `Parts` needs to know of it."""
        key = _key(fact, rows)
        # With each row's number below its rank, numpy's quickest sort is a stable one.
        order = (
            np.sort(ranks(key, key.column_names).astype(np.int64) << 32 | np.arange(len(rows))) & 2**32 - 1
        )
        ends = np.unique(np.linspace(0, len(rows), self.slices + 1).astype(np.int64))
        # A column without a value takes as much room as a full one. `columns` brings it back.
        blank = [
            n for n in rows.column_names if rows[n].null_count == len(rows) and n not in key.column_names
        ]
        work.write(name, pc.take(rows.drop_columns(blank), order, boundscheck=False), ends[1:])
        fences = {
            "part": pa.repeat(name, len(ends) - 1),
            "slice": np.arange(len(ends) - 1),
            "rows": np.diff(ends),
            "first": _texts(key.take(order[ends[:-1]])),
            "last": _texts(key.take(order[ends[1:] - 1])),
        }
        # Drawn evenly by file and line, so that the buckets, and so the ids, don't depend on who read what.
        lots = numbers(rows["_line"]) * _GOLDEN_RATIO + numbers(rows["_file"]) * np.sqrt(2)
        drawn = key.filter(lots - np.floor(lots) < self.odds)
        sample = pa.table({"key": _texts(drawn)})
        return {"fences": pa.table(fences), "sample": sample, "columns": rows.schema.empty_table()}


def sorter_for(size: int) -> Sorter | None:
    """None if so many bytes of text are few enough for one bucket."""
    slices = min(size // SLICE_BYTES, 4096)
    return Sorter(slices, _SAMPLES / BUCKET_ROWS) if slices >= 4 else None


class Parts:
    """A fact's extracted rows. Unless they were sorted, they are one bucket."""

    def __init__(self, job: Job, fact: Fact, extracted: Extracted) -> None:
        self._job, self._fact, self._extracted = job, fact, extracted
        self._is_sorted = "fences" in self._extracted.tables
        if self._is_sorted:
            self._fences, self._columns = (
                job.gathered(fact.source, n).combine_chunks() for n in ("fences", "columns")
            )

    def buckets(self) -> list[Bucket]:
        if not self._extracted.rows:
            return []
        if not self._is_sorted:
            return [Bucket(0, "", None, self._extracted.tables["rows"])]
        drawn = whole(self._job.gathered(self._fact.source, "sample")["key"])
        bounds = pc.unique(drawn.sort()[:: min(_SAMPLES, BUCKET_ROWS)]).to_pylist()[1:]
        buckets = [Bucket(n, low, high, []) for n, (low, high) in enumerate(pairwise(["", *bounds, None]))]
        for end in self._fences.group_by("part").aggregate([("last", "max")]).to_pylist():
            buckets[bisect(bounds, end["last_max"])].last_of.append(end["part"])
        return buckets

    def read(self, bucket: Bucket) -> tuple[pa.Table, int]:
        """Its rows, those of one key in the order in which they came, and how many rows lie before it."""
        job, fact = self._job, self._fact
        if not self._is_sorted:
            return job.gathered(fact.source, "rows").combine_chunks(), 0
        fences = self._fences
        is_past, is_reached = _below(fences["last"], bucket.low), _below(fences["first"], bucket.high)
        is_inside = ~_below(fences["first"], bucket.low) & _below(fences["last"], bucket.high)
        wanted = put(fences, is_inside=is_inside).filter(is_reached & ~is_past).to_pylist()
        before, runs = int(np.asarray(fences["rows"])[is_past].sum()), []
        for name, found in groupby(wanted, itemgetter("part")):
            slices = list(found)
            for fence, rows in zip(slices, job.work.slices(name, [f["slice"] for f in slices]), strict=True):
                start, stop = 0, len(rows)
                if not fence["is_inside"]:
                    keys = _texts(_key(fact, rows))
                    start, stop = (int(_below(keys, bound).sum()) for bound in (bucket.low, bucket.high))
                before += start
                runs.append(rows[start:stop])
        filled = pa.concat_tables(runs, promote_options="default").combine_chunks()
        return pa.concat_tables([self._columns, filled], promote_options="default"), before


def _key(fact: Fact, rows: pa.Table) -> pa.Table:
    names = sorted(fact.key, key=lambda name: fact.group.index(fact.stored_as(name))) or fact.fingerprint
    days = set(fact.dates.values())
    columns = (rows[name].cast(pa.date32()) if name in days else rows[name] for name in names)
    return pa.table([folded(joined([column])) for column in columns], names)


def _texts(key: pa.Table) -> pa.ChunkedArray:
    """One text for each row, which sorts as the columns do: no value holds a NUL."""
    return pc.binary_join_element_wise(*key.columns, "\0")


def _below(keys: pa.ChunkedArray, bound: str | None) -> np.ndarray:
    return np.ones(len(keys), bool) if bound is None else mask(pc.less(keys, bound))
