"""Builds the facts' changes a bucket at a time, and copies them to Postgres."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import pyarrow as pa

from starload.ahead import map_ahead
from starload.load import rejects, stored
from starload.load.copy import copy_in
from starload.load.database import Database, connect
from starload.load.merge import next_key
from starload.load.staging import Staging
from starload.model.fact import Fact
from starload.stages.buckets import Bucket, Parts
from starload.stages.job import Built, Job
from starload.stages.outcomes import note, refuse_the_unusable
from starload.transform.fact_builder import BuiltBucket, FactBuilder, Rules
from starload.transform.frames import put, schema_of
from starload.transform.identity import identified
from starload.transform.labels import collapse
from starload.transform.members import Members
from starload.transform.summaries import Totals

Changes = dict[str, pa.Table]
"""By kind, such as inserts."""


class FactStage:
    """One fact's part in a load. Buckets are independent of each other, so they can be built anywhere."""

    def __init__(self, db: Database, job: Job, fact: Fact) -> None:
        self.db, self.job, self.fact = db, job, fact
        self.extracted, self.labels = job.extracted(fact.source), job.labels(fact.source).every
        self.parts = Parts(job, fact, self.extracted)
        self.first_key = next_key(db, job.star[fact.name])
        self._is_empty = [db.is_empty(table) for table in (job.star[fact.name], job.star.former(fact))]
        self._fetches_aside, self.totals = False, Totals(job.warehouse.summaries_of(fact.name))
        dimensions = {link.dimension.name: link.dimension for link in fact.linked}
        self.rules = Rules(
            fact=fact,
            summaries=self.totals.summaries,
            members={name: Members(d, job.work.read(f"{name}.members")) for name, d in dimensions.items()},
            inferred={
                name: job.work.read(f"{name}.inferred")[d.key_column] for name, d in dimensions.items()
            },
            deliveries=self.extracted.deliveries,
            open_rejects=rejects.open_keys(db, fact.source),
            transform=job.project.transform(fact.transform),
            overwrite=job.plan.options.overwrite,
        )

    def build(self, bucket: Bucket) -> BuiltBucket:
        """A bucket may give out as many ids as it has rows."""
        fact = self.fact
        rows, before = self.parts.read(bucket)
        rows = collapse(rows, self.labels)
        rows, counts = identified(fact, rows, self.rules.members, self.extracted.deliveries)
        built = FactBuilder(self.rules, rows, *self._stored(rows), self.first_key + before).build()
        built.counts += counts
        return built

    @contextmanager
    def building(self, is_publishing: bool = False) -> Iterator[Iterator[Changes]]:
        """Builds the next buckets on other threads while the caller is busy, and adds up their `totals`.

        A caller that `is_publishing` is no step to be retried, so the work folder shrinks as the fact grows.
        """
        job, buckets, is_empty = self.job, self.parts.buckets(), self._is_empty[0]
        # Stored rows can be fetched side by side unless this transaction may have changed them already.
        self._fetches_aside = len(buckets) > 1 and not (
            is_empty or job.plan.options.dry_run or self.fact.feed.is_derived
        )
        # Where every row is new, COPY keeps a core busy, and on two a second builder is only in its way.
        threads = 1 if is_publishing and is_empty and (os.cpu_count() or 1) <= 2 else 2

        def build(bucket: Bucket) -> BuiltBucket:
            self.totals.add((result := self.build(bucket)).totals)
            return result

        def changes() -> Iterator[Changes]:
            built = Built(first_key=self.first_key)
            for bucket, result in zip(buckets, results, strict=True):
                if is_publishing:
                    job.discard(self.fact.source, bucket.last_of)
                note(built, result.counts, result.changes)
                yield result.changes
                job.progress(f"Loading {self.fact.name}", bucket.number + 1, len(buckets))
            self.conclude(built)

        with map_ahead(build, buckets, threads, spare=4 - threads) as results:
            yield changes()

    def _stored(self, rows: pa.Table) -> tuple[pa.Table, pa.Table]:
        """The current rows of these keys, and their former states."""
        fact, star = self.fact, self.job.star
        current, former = schema_of(fact.working).empty_table(), schema_of(fact.remembered).empty_table()
        if all(self._is_empty):
            return current, former
        groups = rows.select(fact.group)
        with connect(self.job.project.url) if self._fetches_aside else nullcontext(self.db) as db:
            if self._fetches_aside:  # It must not queue for ever behind DDL that waits for this very load.
                db.verbatim("set local lock_timeout = '1min'")
            if not self._is_empty[0]:
                current = stored.rows_of(db, stored.working_rows(star, fact), current.schema, groups)
            if not self._is_empty[1]:
                former = stored.rows_of(db, star.former(fact), former.schema, groups)
        return current, former

    def conclude(self, built: Built) -> None:
        refuse_the_unusable(self.fact, built, self.extracted.deliveries)
        self.job.work.save(f"{self.fact.name}.built", built)


def due_facts(job: Job) -> list[Fact]:
    return [fact for fact in job.warehouse.facts.values() if job.plan.of(fact.source)]


def load_fact(
    db: Database, job: Job, fact: Fact, buckets: Iterable[Changes], load_id: int | None = None
) -> None:
    """Stages the buckets' changes.

    Inside the publishing transaction, which gives its `load_id`, new rows go straight into the fact: no one
    sees them before the commit, and they needn't be written twice.
    """
    staging = Staging(db, job.plan.token)
    staging.drop(fact.name)
    for changes in buckets:
        for kind, rows in changes.items():
            if load_id and kind == "inserts":
                stamped = put(rows, load_id=np.full(len(rows), load_id, np.int32))
                blank = [name for name in fact.markers if rows[name].null_count == len(rows)]
                copy_in(db, job.star[fact.name], stamped.drop_columns(blank))
            else:
                staging.append(fact.name, kind, rows)


def save_totals(job: Job, totals: Totals) -> None:
    found = {summary.name: rows for summary, rows in totals.result()}
    for summary in totals.summaries:
        job.work.write(
            f"{summary.name}.totals", found.get(summary.name, schema_of(summary.stored).empty_table())
        )


def saved_totals(job: Job, fact: Fact) -> Totals:
    totals = Totals(job.warehouse.summaries_of(fact.name))
    totals.add({s.name: rows for s in totals.summaries if len(rows := job.work.read(f"{s.name}.totals"))})
    return totals
