"""Keeps summaries current, at the cost of the rows that changed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from starload.load import keys
from starload.load.copy import copy_in, copy_out
from starload.load.database import Database
from starload.load.merge import Condition, Merge
from starload.load.own_tables import journal
from starload.load.staging import Staging
from starload.load.tables import Star, key_of
from starload.model.fact import Fact
from starload.model.summary import ROW_COUNT, Summary
from starload.transform.frames import schema_of
from starload.transform.summaries import Totals, contributions

_KEYS_AT_ONCE = 100_000
_MERGE = """
merge into {summary} as kept using {totals} as added on {same}
when matched and kept.row_count + added.row_count = 0 then delete
when matched then update set {sums}
when not matched then insert ({columns}) values ({values})
"""


class Summaries:
    """Call `roll_up` last: it brings the summaries of summaries up to date."""

    def __init__(self, db: Database, star: Star, staging: Staging) -> None:
        self.db, self.star, self.staging = db, star, staging
        self._slices: dict[str, set[Any]] = defaultdict(set)

    def add(self, summary: Summary, totals: pa.Table) -> None:
        if self.db.is_empty(table := self.star[summary.name]):
            # The facts tell whether this is a bulk load, and the totals whether it pays.
            facts = pc.sum(totals[ROW_COUNT]).as_py() if len(totals) >= keys.BULK_ROWS / 10 else 0
            keys.bare_if_empty(self.db, table, facts)
            copy_in(self.db, table, totals)
            keys.restore(self.db, keys.indexes(table))
        else:
            self._merge(summary, totals)
        for rollup in self.star.warehouse.summaries_of(summary.name):
            self._slices[rollup.name].update(pc.unique(totals[rollup.grain[0]]).to_pylist())

    def _merge(self, summary: Summary, totals: pa.Table) -> None:
        db = self.db
        self.staging.append(summary.name, "totals", totals)
        if (staged := self.staging.analyze(summary.name, "totals")) is None:
            return
        # Arrays of nulls are equal, and unlike "is not distinct from" they can be hashed.
        tests = ("kept.{0} = added.{0}", "array[kept.{0}] = array[added.{0}]")
        db.verbatim(
            _MERGE.format(
                summary=db.name(self.star[summary.name]),
                totals=db.name(staged),
                same=" and ".join(tests[totals[n].null_count > 0].format(db.quote(n)) for n in summary.grain),
                sums=", ".join("{0} = kept.{0} + added.{0}".format(db.quote(n)) for n in summary.totals),
                columns=", ".join(map(db.quote, summary.stored)),
                values=", ".join(f"added.{db.quote(n)}" for n in summary.stored),
            )
        )
        self.staging.drop(summary.name, "totals")

    @contextmanager
    def following(self, fact: Fact, groups: sa.Select[Any]) -> Iterator[None]:
        """Carries into the summaries whatever the block does to the rows with these keys (`fact.group`)."""
        totals = Totals(self.star.warehouse.summaries_of(fact.name))
        if not totals.summaries:
            yield
            return
        chosen = self._choose(fact, groups)
        self._gather(fact, chosen, totals, -1)
        yield
        self._gather(fact, chosen, totals, 1)
        self._add(fact, totals)

    def rebuild(self, summary: Summary) -> None:
        """Fills a summary afresh, as when it is first declared."""
        self.db.execute(self.star[summary.name].delete())
        if fact := self.star.warehouse.facts.get(summary.of):
            totals, table = Totals([summary]), self.star[fact.name]
            self._gather(fact, self._choose(fact, sa.select(*(table.c[n] for n in fact.group))), totals, 1)
            self._add(fact, totals)
        else:
            self._touch(summary, sa.select(self.star[summary.of].c[summary.grain[0]]))

    def roll_up(self, merge: Merge | None) -> None:
        """Recomputes the slices whose amounts changed, or whose attributes `merge` did."""
        warehouse = self.star.warehouse
        for rollup in (s for s in warehouse.summaries.values() if s.of in warehouse.summaries):
            base, table = self.star[rollup.of], self.star[rollup.name]
            source: sa.FromClause = base
            grain = []
            for column, _, attribute in (part.partition(".") for part in rollup.grain):
                if not attribute:
                    grain.append(base.c[column])
                    continue
                dimension = self.star[
                    warehouse.facts[warehouse.summaries[rollup.of].of].links[column].dimension
                ]
                if merge and (altered := self._altered(merge, dimension, attribute)) is not None:
                    self._touch(rollup, sa.select(base.c[rollup.grain[0]]).where(base.c[column].in_(altered)))
                joined = dimension.alias()
                source = source.outerjoin(joined, joined.c[key_of(dimension).name] == base.c[column])
                grain.append(joined.c[attribute])
            if slices := self._slices.pop(rollup.name, None):
                sums = [
                    sa.func.sum(base.c[name])
                    for name in (*(str(m.sum) for m in rollup.measures.values()), ROW_COUNT)
                ]
                names = [*rollup.grain_columns, *rollup.totals]
                query = (
                    sa.select(*(part.label(name) for part, name in zip([*grain, *sums], names, strict=True)))
                    .select_from(source)
                    .where(_among(grain[0], slices))
                    .group_by(*grain)
                )
                self.db.execute(table.delete().where(_among(table.c[rollup.grain[0]], slices)))
                self.db.execute(
                    table.insert().from_select(names, self.staging.hold(rollup.name, "slices", query))
                )
                self.staging.drop(rollup.name, "slices")

    def _altered(self, merge: Merge, dimension: sa.Table, attribute: str) -> sa.Select[Any] | None:
        now = sa.func.coalesce(sa.func.to_jsonb(dimension.c[attribute]), sa.text("'null'"))
        altered = sa.select(journal.c.key).where(
            merge.journalled(dimension),
            journal.c.key == key_of(dimension),
            journal.c.before[attribute].is_distinct_from(now),
        )
        return altered if self.db.scalar(sa.select(altered.exists())) else None

    def _touch(self, rollup: Summary, slices: sa.Select[Any]) -> None:
        self._slices[rollup.name].update(self.db.execute(slices.distinct()).scalars())

    def _choose(self, fact: Fact, groups: sa.Select[Any]) -> sa.TableClause:
        """Stages the distinct keys, numbered so that they can be fetched a share at a time."""
        schema = schema_of({name: fact.stored[name] for name in fact.group}).append(
            pa.field("_share", pa.int64())
        )
        chosen, unique = self.staging.create(fact.name, "chosen", schema), groups.distinct().subquery()
        share = sa.func.row_number().over() // _KEYS_AT_ONCE
        self.db.execute(chosen.insert().from_select(schema.names, sa.select(unique, share)))
        # Or else each share would read all the keys. They are stored in its order, which suits a BRIN.
        self.db.verbatim(f"create index on {self.db.name(chosen)} using brin (_share)")
        self.staging.analyze(fact.name, "chosen")
        return chosen

    def _gather(self, fact: Fact, chosen: sa.TableClause, totals: Totals, sign: int) -> None:
        table, schema = self.star[fact.name], schema_of(fact.stored)
        matched = sa.and_(*(table.c[name] == chosen.c[name] for name in fact.group))
        for share in self.db.execute(sa.select(chosen.c._share).distinct()).scalars().all():
            query = sa.select(*(table.c[name] for name in schema.names)).where(
                matched, chosen.c._share == share
            )
            totals.add(contributions(fact, totals.summaries, copy_out(self.db, query, schema), sign))

    def _add(self, fact: Fact, totals: Totals) -> None:
        self.staging.drop(fact.name, "chosen")
        for summary, table in totals.result():
            self.add(summary, table)


def _among(column: sa.ColumnElement[Any], values: set[Any]) -> Condition:
    listed = column.in_(values - {None})
    return listed | column.is_(None) if None in values else listed
