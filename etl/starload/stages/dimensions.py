"""Builds the dimensions' changes from the extracted rows, and stages them."""

from contextlib import closing
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from starload.ahead import map_ahead
from starload.load import ledger, rejects, stored
from starload.load.database import Database
from starload.load.merge import next_key
from starload.load.staging import Staging
from starload.model.delivery import Tally
from starload.model.dimension import Dimension
from starload.stages.job import Built, Job, NewLabels
from starload.stages.outcomes import note, refuse_other_currencies, refuse_the_unusable
from starload.transform import dim_rows
from starload.transform.dim_builder import BuiltDimension, DimensionBuilder
from starload.transform.dim_shares import in_shares
from starload.transform.frames import distinct, is_good, keep, mask, put, schema_of, tally
from starload.transform.labels import collapse, new_labels
from starload.transform.rejects import account_for, mentions
from starload.transform.statements import Known, Statements
from starload.transform.types import PROVENANCE


def build_dimensions(db: Database, job: Job) -> None:
    for source in job.sources:
        deliveries = job.extracted(source).deliveries
        if any("currency" in settled for d in deliveries for settled in d.conventions.values()):
            refuse_other_currencies(ledger.currencies(db, source), deliveries)
    for source in job.warehouse.sources:
        known = ledger.known_labels(db, source) if job.plan.of(source) else {}
        seen = job.extracted(source).labels
        new = new_labels(known, seen)
        every = {name: known.get(name, []) + new[name] for name in seen}
        job.work.save(f"{source}.labels", NewLabels(every=every, new=new))
    dimensions = job.warehouse.dimensions.values()
    # A savepoint that is rolled back gives up its locks, which `relax_foreign_keys` relies on.
    with closing(db.savepoint()), map_ahead(partial(_build, db, job), dimensions, 2) as built:
        for done, (dimension, members) in enumerate(zip(dimensions, built, strict=True), 1):
            _unlearn_the_erased(job, dimension, members)
            job.progress("Building dimensions", done, len(dimensions))


def load_dimensions(db: Database, job: Job, stage_inserts: bool = True) -> None:
    """A process that goes on to publish needn't stage new members: it copies them straight in."""
    staging = Staging(db, job.plan.token)
    for dimension in job.warehouse.dimensions.values():
        staging.drop(dimension.name)
        for kind, rows in job.built(dimension.name).rows.items():
            if rows and (stage_inserts or kind != "inserts"):
                staging.append(dimension.name, kind, job.work.read(f"{dimension.name}.{kind}"))


def _build(db: Database, job: Job, dimension: Dimension) -> pa.Table:
    deliveries, accounts = job.extracted(dimension.source).deliveries, job.warehouse.accounts(dimension)
    rows, counts = dim_rows.identified(dimension, _rows(job, dimension)), Tally()
    if accounts:
        rows, counts = dim_rows.without_duplicates(dimension, rows)
    good, seen = keep(rows, is_good(rows)), _seen(job, dimension)
    known = _known(
        db,
        job,
        dimension,
        pa.chunked_array([*good["match_id"].chunks, *seen["match_id"].chunks], pa.string()),
    )
    listed = dim_rows.listed_members(dimension, rows, known.versions, deliveries)

    def build(known: Known, good: pa.Table, seen: pa.Table) -> BuiltDimension:
        said = Statements(dimension, known, good, seen, deliveries)
        said.silence(blanks_say_nothing=not accounts)
        return DimensionBuilder(said).build(listed)

    result = in_shares(build, dimension, known, good, seen, may_retire=listed is not None)
    changes = result.changes
    if accounts and deliveries:
        written = result.is_new | result.is_change
        counts += tally(good, inserted=result.is_new, updated=result.is_change, unchanged=~written)
        counts[deliveries[-1].file_id, "removed"] = dim_rows.newly_retired(known.versions, result.members)
        open_rejects = rejects.open_keys(db, dimension.source)
        bad, fed = rows.filter(~is_good(rows)), job.warehouse.fed_by(dimension.source)
        bad = put(bad, _describes=mentions(bad, [(d, d.id) for d in fed if isinstance(d, Dimension)]))
        changes |= account_for(bad, keep(good, written), open_rejects, dim_rows.reject_keys)
    named = known.versions.filter(pc.is_in(known.versions["match_id"], good["match_id"]))
    changes["builds_on"] = pa.table({"file_id": pc.unique(named["changed_by_file"]).drop_null()})
    undated = pc.unique(good["_file"].filter(good["_day"].is_null())).to_pylist()
    built = Built(first_key=known.next_key, snapshots=undated if accounts or dimension.history else [])
    note(built, counts, changes)
    refuse_the_unusable(dimension, built, deliveries)
    for kind, table in {**changes, "members": _for_facts(job, dimension, result.members, seen)}.items():
        job.work.write(f"{dimension.name}.{kind}", table)
    job.work.save(f"{dimension.name}.built", built)
    return result.members


def _for_facts(job: Job, dimension: Dimension, members: pa.Table, seen: pa.Table) -> pa.Table:
    """Only the members and columns that this load's facts look up."""
    links = (
        link for fact in job.warehouse.facts.values() for link in fact.linked if link.dimension is dimension
    )
    names = {dimension.key_column, *dimension.bookkeeping, *(name for link in links for name in link.uses)}
    return members.select(sorted(names)).filter(pc.is_in(members["match_id"], seen["match_id"]))


def _unlearn_the_erased(job: Job, dimension: Dimension, members: pa.Table) -> None:
    """A personal label is recorded only if a member bears it, which an erased one doesn't."""
    labels = job.labels(dimension.source)
    for name in labels.new.keys() & dimension.personal:
        labels.new[name] = sorted({*labels.new[name]} & {*pc.unique(members[name]).to_pylist()})
        job.work.save(f"{dimension.source}.labels", labels)


def _rows(job: Job, dimension: Dimension) -> pa.Table:
    source = dimension.source
    if not job.plan.of(source):
        return pa.schema([*schema_of(dimension.feed.all_columns), *PROVENANCE]).empty_table()
    rows = job.gathered(source, "rows" if job.warehouse.accounts(dimension) else dimension.name)
    return collapse(rows, job.labels(source).every)


def _seen(job: Job, dimension: Dimension) -> pa.Table:
    """The ids by which this load's facts refer to the dimension."""
    schema = schema_of({name: dimension.stored[name] for name in (*dimension.id, "match_id")})
    found = [
        collapse(job.gathered(fact.source, f"{link.column}.ids"), job.labels(fact.source).every)
        for fact in job.warehouse.facts.values()
        for link in fact.linked
        if link.dimension is dimension and job.plan.of(fact.source)
    ]
    seen = distinct(pa.concat_tables([schema.empty_table(), *found]), ["match_id"])
    return seen if dimension.blank is not None else seen.filter(~mask(pc.equal(seen["match_id"], "")))


def _known(db: Database, job: Job, dimension: Dimension, ids: pa.ChunkedArray) -> Known:
    lists_all = dimension.feed.snapshot and job.plan.of(dimension.source)
    versions = stored.versions(db, job.star, dimension, None if lists_all else ids)
    dated = stored.dated_changes(db, job.star, dimension, versions[dimension.member_column])
    erased = pa.array(ledger.erased(db, dimension.name), pa.string())
    snapshots, first_key = ledger.snapshots(db, dimension.source), next_key(db, job.star[dimension.name])
    return Known(versions, dated, snapshots, erased, first_key)
