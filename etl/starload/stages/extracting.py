"""Reads a source's files into typed rows in the work folder, and notes what the dimensions will need."""

import logging
from collections.abc import Generator
from contextlib import closing
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from starload.ahead import map_ahead
from starload.errors import RefusedFileError
from starload.extract.files import open_file
from starload.extract.listing import check_unchanged, for_each
from starload.extract.typed import Input, typed_tables
from starload.load.database import explained
from starload.model.delivery import Delivery
from starload.model.dimension import Dimension
from starload.model.fact import Fact, Link
from starload.project import DECLARATION
from starload.stages import replaying
from starload.stages.buckets import Sorter, sorter_for
from starload.stages.job import Extracted, Job, refuse
from starload.transform.dim_rows import drawn_from
from starload.transform.frames import day_key, distinct, is_good, keep, match_ids, put, schema_of
from starload.transform.identity import with_required_parts
from starload.transform.settings import check_settings
from starload.transform.types import PROVENANCE

log = logging.getLogger("starload")

_SHARE_BYTES = 32 << 20
_UNKNOWN_BYTES = 128 << 20
_PACKED = (".gz", ".parquet", ".xlsx", ".xlsm")


def extract(job: Job, source: str) -> Extracted:
    """Needs no database, so sources can be extracted side by side and on other machines."""
    if not job.plan.of(source):
        return Extracted()
    check_settings(job.warehouse, source, DECLARATION)
    sorter = sorter_for(_size(job, job.plan.of(source)))
    extracted, *others = job.each(partial(_read, source, sorter), _shares(job, source))
    for other in others:
        extracted.add(other)
    refuse((d.name, d.refusal) for d in extracted.deliveries if d.refusal)
    job.work.save(f"{source}.extracted", extracted)
    log.info("Read %s: %s rows in %s file(s)", source, f"{extracted.rows:,}", len(extracted.deliveries))
    if ignored := sorted({header for delivery in extracted.deliveries for header in delivery.ignored}):
        log.warning(
            "The source %s has columns that aren't declared, and so are ignored: %s",
            source,
            ", ".join(ignored),
        )
    return extracted


def _shares(job: Job, source: str) -> list[list[Delivery]]:
    """Consecutive files that are read as one task."""
    shares: list[list[Delivery]] = [[]]
    size = 0
    for delivery in job.plan.of(source):
        if job.spread and size >= _SHARE_BYTES:
            shares, size = [*shares, []], 0
        shares[-1].append(delivery.model_copy())
        size += _size(job, [delivery])
    return shares


def _read(source: str, sorter: Sorter | None, job: Job, share: list[Delivery]) -> Extracted:
    harvest = _Harvest(job, source, Extracted(deliveries=share), sorter)
    with (
        explained(),
        closing(_typed(job, source, share)) as tables,
        map_ahead(harvest.write, enumerate(tables), 2) as parts,
    ):
        for noted, kept in parts:
            harvest.add(noted, kept)
        return harvest.finish()


def _typed(job: Job, name: str, deliveries: list[Delivery]) -> Generator[pa.Table, None, None]:
    source, files = job.warehouse.sources[name], job.plan.files
    transform = job.project.transform(source.transform)
    if job.plan.options.kind == "replay":
        inputs, tables = replaying.typed_again(job, name, deliveries, transform)
    else:
        inputs = [Input(d.file_id, partial(open_file, files[d.file_id], source)) for d in deliveries]
        tables = typed_tables(source, inputs, transform)
    done, size = 0, _size(job, deliveries)
    for table in tables:
        done += table["_raw"].nbytes
        job.progress(f"Reading {name}", min(done, size), size)
        yield table
    job.progress(f"Reading {name}", size, size)
    checked = for_each(check_unchanged, (files[d.file_id] for d in deliveries if d.file_id in files))
    for delivery, given in zip(deliveries, inputs, strict=True):
        delivery.read, delivery.filtered, delivery.refusal = given.read, given.filtered, given.refusal
        delivery.conventions = given.conventions
        if reader := given.reader:
            delivery.layout, delivery.ignored = reader.layout, reader.ignored
            delivery.present = [*reader.present, *source.computed]
        try:
            if delivery.file_id in files:
                checked[files[delivery.file_id]].result()
        except RefusedFileError as refusal:
            delivery.refusal = refusal.cause


def _size(job: Job, deliveries: list[Delivery]) -> int:
    """About how many bytes of text the files hold."""
    files = [job.plan.files[d.file_id] for d in deliveries if d.file_id in job.plan.files]
    return (
        sum(file.size * (10 if file.name.lower().endswith(_PACKED) else 1) for file in files)
        or _UNKNOWN_BYTES
    )


class _Harvest:
    def __init__(self, job: Job, source: str, extracted: Extracted, sorter: Sorter | None) -> None:
        self.job, self.source, self.extracted, self.sorter = job, source, extracted, sorter
        self.columns = job.warehouse.sources[source].all_columns
        owner, *drawn = job.warehouse.fed_by(source)
        self.fact = owner if isinstance(owner, Fact) else None
        self.drawn = [table for table in drawn if isinstance(table, Dimension)]
        self.links = {f"{link.column}.ids": link for link in (self.fact.linked if self.fact else [])}
        self.kept: dict[str, list[pa.Table]] = {}

    def write(self, numbered: tuple[int, pa.Table]) -> tuple[Extracted, dict[str, pa.Table]]:
        """Several parts are written at once, and then added in order."""
        (number, rows), fact = numbered, self.fact
        rows, name = with_required_parts(fact, rows) if fact else rows, self._name(f"rows.{number}")
        noted = Extracted(tables={"rows": [name]}, rows=len(rows), labels=self._labels(rows))
        kept = {ids: _ids(link, rows) for ids, link in self.links.items()}
        kept |= {dimension.name: drawn_from(dimension, rows) for dimension in self.drawn}
        noted.days = _days(fact, rows) if fact else []
        if fact and self.sorter:
            kept |= self.sorter.write(self.job.work, name, fact, rows)
        else:
            self.job.work.write(name, rows)
        return noted, kept

    def add(self, noted: Extracted, kept: dict[str, pa.Table]) -> None:
        self.extracted.add(noted)
        for name, rows in kept.items():
            tables = self.kept.setdefault(name, [])
            tables.append(rows)
            # As they grow, only one row stays for each id, or else the last of each kind.
            if sum(map(len, tables[1:])) > max(500_000, len(tables[0])):
                key = ["match_id"] if name in self.links else None
                tables[:] = [distinct(pa.concat_tables(tables), key or rows.column_names, last=not key)]

    def finish(self) -> Extracted:
        if not self.extracted.tables:
            self.add(*self.write((0, pa.schema([*schema_of(self.columns), *PROVENANCE]).empty_table())))
        for name, tables in self.kept.items():
            self.extracted.tables[name] = [self._name(name)]
            self.job.work.write(self._name(name), pa.concat_tables(tables))
        return self.extracted

    def _name(self, table: str) -> str:
        return f"{self.source}.{self.extracted.deliveries[0].file_id}.{table}"

    def _labels(self, rows: pa.Table) -> dict[str, list[str]]:
        good = keep(rows.select([n for n, c in self.columns.items() if c.type == "label"]), is_good(rows))
        return {name: pc.unique(good[name]).drop_null().to_pylist() for name in good.column_names}


def _days(fact: Fact, rows: pa.Table) -> list[int]:
    good = keep(rows.select(list(dict.fromkeys(fact.dates.values()))), is_good(rows))
    return [day_key(day) for days in good.columns for day in pc.min_max(days).as_py().values() if day]


def _ids(link: Link, rows: pa.Table) -> pa.Table:
    """The distinct ids of a link, under the names and with the types that its dimension gives them."""
    dimension = link.dimension
    ids = distinct(rows.select(link.by), link.by).rename_columns(dimension.id)
    return put(ids, match_id=match_ids(ids, dimension.id, dimension.ignore_case))
