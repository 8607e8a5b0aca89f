"""Merges one layer of a load, which is what some sources staged, into the published tables and the ledger."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from itertools import chain, islice

import pyarrow as pa
import sqlalchemy as sa

from starload.ahead import map_ahead
from starload.load import calendar, keys, ledger, rejects
from starload.load.copy import copy_in
from starload.load.facts import blank_erased, remove_replaced, repoint
from starload.load.merge import Merge
from starload.load.own_tables import builds_on
from starload.load.staging import Staging
from starload.load.statistics import analyze_if_grown
from starload.load.summaries import Summaries
from starload.load.tables import key_of
from starload.model.delivery import OUTCOMES, Tally
from starload.model.fact import Fact
from starload.model.result import LoadResult
from starload.model.summary import Summary
from starload.model.warehouse import CALENDAR
from starload.stages.facts import Changes, FactStage, due_facts, load_fact, saved_totals
from starload.stages.job import Job
from starload.stages.outdated import follow_attributes
from starload.transform.summaries import Totals


class Layer:
    def __init__(self, merge: Merge, job: Job) -> None:
        self.merge, self.db, self.job, self.star = merge, merge.db, job, job.star
        self.extracted = {source: job.extracted(source) for source in job.sources}
        self.built = {name: job.built(name) for name in job.warehouse.dimensions}
        self.facts, self.counts = due_facts(job), Tally()
        self.days = [day for extracted in self.extracted.values() for day in extracted.days]
        self.expected = Counter({name: built.rows["inserts"] for name, built in self.built.items()})
        """By table, the rows that the checks should find written."""
        self._totals: dict[str, Totals] = {}

    def relax_foreign_keys(self, url: str | None) -> None:
        written = sum(self.extracted[fact.source].rows for fact in self.facts)
        deleted = sum(built.rows["deletes"] for built in self.built.values())
        keys.relax_foreign_keys(self.db, self.star, url, written, deleted)

    def apply(self, is_staged: bool, earlier_days: list[int]) -> None:
        # Inferred members follow the facts, since only those that an accepted row names are stored.
        self.db.verbatim("set constraints all deferred")
        unstaged = [] if is_staged else self.facts
        with ExitStack() as stack:
            coming = (stack.enter_context(self._building(fact)) for fact in unstaged)
            begun = list(islice(coming, 1))  # The first buckets are built while the dimensions go in.
            self._merge_dimensions(Staging(self.db, self.job.plan.token))
            if self.days:
                days = self.days + earlier_days
                calendar.extend(self.merge, self.star[CALENDAR], min(days), max(days))
            for fact, buckets in zip(unstaged, chain(begun, coming), strict=True):
                load_fact(self.db, self.job, fact, buckets, self.merge.load_id)
        self.staging = Staging(self.db, self.job.plan.token)
        self.summaries = Summaries(self.db, self.star, self.staging)
        self.built |= {fact.name: self.job.built(fact.name) for fact in self.facts}
        for fact in self.facts:
            self._add_inferred(fact)
        self.db.verbatim("set constraints all immediate")
        keys.restore(
            self.db, (key for name in self.job.warehouse.dimensions for key in self.star[name].indexes)
        )
        for fact in self.facts:
            self._merge_fact(fact, saved_totals(self.job, fact) if is_staged else self._totals[fact.name])
        self._note_additions()
        for fact in self.facts:
            self._remove_replaced(fact)
            blank_erased(self.merge, self.star, fact)
        self._follow_dimensions()

    def record(self, result: LoadResult) -> None:
        snapshots, load_id = {f for built in self.built.values() for f in built.snapshots}, self.merge.load_id
        for source, extracted in self.extracted.items():
            for delivery in extracted.deliveries:
                self.counts[delivery.file_id, "filtered"] += delivery.filtered
                delivery.is_snapshot = delivery.file_id in snapshots
                delivery.name = str(self.job.plan.places.get(delivery.file_id, delivery.name))
            self._report(source, result)
            ledger.record_files(self.db, load_id, extracted.deliveries, self.counts)
            ledger.add_labels(self.db, load_id, source, self.job.labels(source).new)
            rejects.publish(self.db, self.staging, load_id, self.job.warehouse.fed_by(source)[0].name, source)
        result.checks += follow_attributes(self.merge, self.job, self.staging)
        # Whatever other runs have staged is out of date from here on.
        self.staging.drop()

    def _building(self, fact: Fact) -> AbstractContextManager[Iterator[Changes]]:
        keys.bare_if_empty(self.db, self.star[fact.name], self.extracted[fact.source].rows)
        stage = FactStage(self.db, self.job, fact)
        self._totals[fact.name] = stage.totals
        return stage.building(is_publishing=True)

    def _merge_dimensions(self, staging: Staging) -> None:
        for name, dimension in self.job.warehouse.dimensions.items():
            if self.built[name].first_key == 1:
                keys.bare_dimension(self.db, self.star, self.star[name], self.built[name].rows["inserts"])
            self.merge.update(self.star[name], staging.analyze(name, "updates"))
            if (inserts := staging.get(name, "inserts")) is not None:
                self.merge.insert(self.star[name], inserts)
            elif self.built[name].rows["inserts"]:
                copy_in(self.db, self.star[name], self.job.work.read(f"{name}.inserts"))
            if (dated := staging.get(name, "dated")) is not None:
                kept = self.star.dated(dimension)
                same = (kept.c.member_key == dated.c.member_key) & (kept.c.date_key == dated.c.date_key)
                self.merge.insert(kept, dated, ~sa.exists().where(same))

    def _add_inferred(self, fact: Fact) -> None:
        for link in fact.linked:
            table, used = self.star[link.dimension.name], self.staging.get(fact.name, f"used {link.column}")
            if used is not None and (offered := self.staging.get(table.name, "inferred")) is not None:
                key = offered.c[link.dimension.key_column]
                is_missing = ~sa.exists().where(key_of(table) == key)
                self.merge.insert(table, offered, key.in_(sa.select(used)), is_missing)

    def _merge_fact(self, fact: Fact, totals: Totals) -> None:
        table = self.star[fact.name]
        self.merge.update(table, self.staging.analyze(fact.name, "updates"))
        if (inserts := self.staging.get(fact.name, "inserts")) is not None:
            keys.bare_if_empty(self.db, table, self.built[fact.name].rows["inserts"])
            self.merge.insert(table, inserts)
        self.merge.insert(self.star.former(fact), self.staging.get(fact.name, "former"))
        with map_ahead(_added_up, [totals], 1) as sums:  # Python would only wait for the indexes.
            keys.restore(self.db, keys.indexes(table))
            for summary, rows in next(sums):
                self.summaries.add(summary, rows)

    def _note_additions(self) -> None:
        for name, built in self.built.items():
            self.merge.note_additions(self.star[name], built.first_key)
            self.merge.insert(builds_on, self.staging.get(name, "builds_on"))
            self.counts += built.tally
            analyze_if_grown(self.db, self.star, name, built.rows["inserts"])

    def _remove_replaced(self, fact: Fact) -> None:
        removed, own = remove_replaced(self.merge, self.summaries, self.staging, fact)
        self.counts += removed
        built = self.built[fact.name]
        inserted = sum(rows for _, outcome, rows in built.counts if outcome == "inserted")
        self.expected[fact.name] = inserted + built.rows["updates"] - own

    def _follow_dimensions(self) -> None:
        for fact in self.job.warehouse.facts.values():
            for link in fact.linked:
                if (moves := self.staging.analyze(link.dimension.name, "moves")) is not None:
                    repoint(self.merge, self.summaries, fact, link, moves)
        for name in self.job.warehouse.dimensions:
            if (deletes := self.staging.get(name, "deletes")) is not None:
                self.merge.delete(self.star[name], key_of(self.star[name]).in_(sa.select(deletes)))
        self.summaries.roll_up(self.merge)

    def _report(self, source: str, result: LoadResult) -> None:
        deliveries = self.extracted[source].deliveries
        total = {n: sum(self.counts[d.file_id, n] for d in deliveries) for n in (*OUTCOMES, "removed")}
        if removed := total.pop("removed"):
            result.removed[source] = removed
        result.sources[source] = {"read": sum(delivery.read for delivery in deliveries)} | total
        if any(delivery.kind == "new" for delivery in deliveries):
            result.stale.pop(source, None)


def _added_up(totals: Totals) -> list[tuple[Summary, pa.Table]]:
    """Also gives back the builders' memory, which a Postgres on this machine needs for its indexes."""
    sums = totals.result()
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
    return sums
