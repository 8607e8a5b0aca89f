"""The checks, run in SQL on the rows as they are stored: on those of one load, or on the whole warehouse."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from starload.errors import StarloadError
from starload.load import ledger
from starload.load.database import Database, failure
from starload.load.keys import BULK_ROWS
from starload.load.merge import Merge
from starload.load.own_tables import files, journal
from starload.load.tables import Star, key_of
from starload.model.delivery import OUTCOMES
from starload.model.dimension import Dimension
from starload.model.fact import Fact
from starload.model.result import Check
from starload.model.summary import ROW_COUNT
from starload.project import BUILT_IN_CHECKS, Project

Finding = tuple[str, str]
"""A check's name, and what is wrong."""

CHECK_BEHIND = {"23502": "null_keys", "23505": "duplicates", "23503": "referential_integrity"}
"""By SQLSTATE, the check that a constraint enforces before the check itself can run."""
_LISTED_KEYS = 10_000


def run_checks(
    db: Database,
    project: Project,
    star: Star,
    merge: Merge | None = None,
    expected: dict[str, int] | None = None,
) -> list[Check]:
    """With `merge`, checks what that load changed; `expected` has the rows that it should have written."""
    checker = _Checker(db, project, star, merge, expected or {})
    found = defaultdict(list)
    for name, detail in checker.findings():
        found[name].append(detail)
    names = [*BUILT_IN_CHECKS, *([] if merge else ["summaries"]), *project.checks]
    warnings = project.warehouse.warnings
    return [
        Check(
            name=name,
            passed=not found[name],
            detail="; ".join(found[name]) or None,
            is_warning=name in warnings,
        )
        for name in names
    ]


class _Checker:
    def __init__(
        self, db: Database, project: Project, star: Star, merge: Merge | None, expected: dict[str, int]
    ) -> None:
        self.db, self.project, self.star, self.merge, self.expected = db, project, star, merge, expected
        names = [*project.warehouse.dimensions, *project.warehouse.facts]
        self.changed = {name: merge.changed(star[name]) if merge else sa.select(star[name]) for name in names}

    def findings(self) -> Iterator[Finding]:
        yield from self._files()
        for dimension in self.project.warehouse.dimensions.values():
            yield from self._dimension(dimension)
        for fact in self.project.warehouse.facts.values():
            yield from self._fact(fact)
            yield from self._left_behind(self.merge, fact) if self.merge else self._whole_fact(fact)
        for name, sql in self.project.checks.items():
            yield from self._own(name, sql)

    def _files(self) -> Iterator[Finding]:
        accounted = sum((files.c[name] for name in OUTCOMES[1:]), start=files.c[OUTCOMES[0]] + 0)
        scope = files.c.load_id == self.merge.load_id if self.merge else sa.true()
        query = sa.select(files.c.name, files.c.read, accounted).where(scope, files.c.read != accounted)
        for name, read, total in self.db.rows(query.limit(3)):
            yield "row_count", f"{name} has {read:,} rows, but {total:,} are accounted for"

    def _dimension(self, dimension: Dimension) -> Iterator[Finding]:
        table, rows = self.star[dimension.name], self.changed[dimension.name].subquery()
        key = rows.c[dimension.key_column]
        faults: dict[Finding, Any] = {
            ("null_keys", "have no id"): sa.and_(key != 0, *(rows.c[name].is_(None) for name in dimension.id))
        }
        # Within a load, a unique index keeps the members of a dimension without versions apart.
        if dimension.history or not self.merge:
            other = table.alias()
            twin = [other.c.match_id == rows.c.match_id, other.c[key.name] != key]
            if dimension.history:
                twin += [other.c.valid_from < rows.c.valid_to, rows.c.valid_from < other.c.valid_to]
            if found := self.db.scalar(sa.select(sa.func.min(key)).where(*twin)):
                yield "duplicates", f"{table.name} holds the member of {key.name} {found} twice at one time"
        added = self.merge.added(table, key) if self.merge else sa.false()
        yield from self._scan(table, rows, key, faults, ~rows.c.is_inferred & added)

    def _fact(self, fact: Fact) -> Iterator[Finding]:
        table, changed = self.star[fact.name], self.changed[fact.name].cte("changed")
        wrong = {
            name: changed.c[name].is_distinct_from(sa.literal_column(f"({formula})")).label(f"_wrong_{n}")
            for n, (name, formula) in enumerate(fact.formulas.items())
        }
        rows = sa.select(changed, *wrong.values()).subquery()
        required = [rows.c[column.name].is_(None) for column in table.c if not column.nullable]
        faults: dict[Finding, Any] = {("null_keys", "lack a key"): sa.or_(*required)}
        is_small = self.merge and self.expected.get(fact.name, 0) < BULK_ROWS
        for foreign in sorted(table.foreign_keys, key=str):
            key, parent = rows.c[foreign.parent.name], foreign.column
            is_there = self._is_among(key, parent, changed.c[key.name] if is_small else None)
            faults["referential_integrity", f"have a {key.name} that {parent.table.name} lacks"] = ~is_there
        if fact.date:
            today = int(f"{datetime.now(UTC) + timedelta(hours=14):%Y%m%d}")
            faults["future_dates", "are dated after today"] = rows.c.date_key > today
        for name, label in wrong.items():
            faults["totals", f"have a {name} that is not {fact.formulas[name]}"] = rows.c[label.name]
        is_written = rows.c.load_id == self.merge.load_id if self.merge else sa.true()
        if not self.merge:
            balance = sa.select(sa.func.sum(files.c.inserted - files.c.removed))
            self.expected[fact.name] = (
                self.db.scalar(balance.where(files.c.source == fact.source, ledger.STANDING)) or 0
            )
        yield from self._scan(table, rows, rows.c[fact.id], faults, is_written)

    def _is_among(self, key: Any, parent: sa.Column[int], wanted: sa.ColumnElement[int] | None) -> Any:
        """Bounds, a short list and spans of numbers are each several times quicker to search than a join."""
        spans = sa.select(sa.func.range_agg(sa.func.int4range(parent, parent + 1)))
        if wanted is not None:
            spans = spans.where(parent.in_(sa.select(wanted).correlate(None)))
        else:
            ends = sa.select(sa.func.min(parent), sa.func.max(parent), sa.func.count(parent.distinct()))
            low, high, count = self.db.execute(ends).one()
            if count and count == high - low + 1:
                return key.between(low, high)
            if count <= _LISTED_KEYS:
                listed = self.db.execute(sa.select(parent)).scalars().all()
                return key == sa.any_(sa.literal(listed, sa.ARRAY(sa.Integer)))
        return key.bool_op("<@")(sa.func.coalesce(spans.scalar_subquery(), sa.text("'{}'")))

    def _scan(
        self, table: sa.Table, source: sa.FromClause, key: Any, faults: dict[Finding, Any], counted: Any
    ) -> Iterator[Finding]:
        """Looks for all faults, and counts the rows, in one pass."""
        any_fault = sa.func.count().filter(sa.or_(*faults.values()))
        count, faulty = self.db.execute(
            sa.select(sa.func.count().filter(counted), any_fault).select_from(source)
        ).one()
        if count != self.expected.get(table.name, count):
            yield (
                "row_count",
                f"{table.name} has {count:,} rows from its source, not {self.expected[table.name]:,}",
            )
        for (name, what), fault in faults.items() if faulty else ():
            count, example = self.db.execute(
                sa.select(sa.func.count(), sa.func.min(key)).select_from(source).where(fault)
            ).one()
            if count:
                yield name, f"{count:,} rows of {table.name} {what}, such as {self._origin(table, example)}"

    def _origin(self, table: sa.Table, key: int) -> str:
        if "source_file_id" in table.c:
            query = sa.select(files.c.name, table.c.source_line).where(
                files.c.file_id == table.c.source_file_id
            )
            if found := self.db.execute(query.where(key_of(table) == key)).first():
                return f"the one from {found.name}, line {found.source_line}"
        return f"{key_of(table).name} {key}"

    def _whole_fact(self, fact: Fact) -> Iterator[Finding]:
        """Within a load, the unique index finds duplicates; here they are found without trusting it."""
        table = self.star[fact.name]
        twins = sa.select(sa.func.max(key_of(table))).group_by(*(table.c[name] for name in fact.identity))
        if found := self.db.scalar(twins.having(sa.func.count() > 1).limit(1)):
            yield "duplicates", f"{table.name} has rows with one key, such as {self._origin(table, found)}"
        amounts = [
            name for name, column in fact.values.items() if column.type in ("integer", "decimal", "money")
        ]
        totals = self.db.execute(
            sa.select(sa.func.count(), *(sa.func.sum(table.c[n]) for n in amounts)).select_from(table)
        )
        actual = dict(zip([ROW_COUNT, *amounts], totals.one(), strict=True))
        for summary in self.project.warehouse.summaries_of(fact.name):
            sums = {name: m.sum for name, m in summary.measures.items() if m.sum in actual and m.reversals}
            sums[ROW_COUNT] = ROW_COUNT
            kept = self.db.execute(
                sa.select(*(sa.func.sum(self.star[summary.name].c[name]) for name in sums))
            )
            if [total or 0 for total in kept.one()] != [actual[str(name)] or 0 for name in sums.values()]:
                yield "summaries", f"{summary.name} is not the sum of {table.name}; drop it and run again"

    def _left_behind(self, merge: Merge, fact: Fact) -> Iterator[Finding]:
        """A row that the load didn't change can still lose its member, where triggers are skipped."""
        for link in fact.linked:
            dimension = self.star[link.dimension.name]
            is_there = sa.exists().where(key_of(dimension) == journal.c.key)
            gone = sa.select(journal.c.key).where(merge.journalled(dimension), ~is_there)
            orphans = sa.select(sa.func.count()).where(self.star[fact.name].c[link.column].in_(gone))
            if self.db.scalar(sa.select(gone.exists())) and (count := self.db.scalar(orphans)):
                yield (
                    "referential_integrity",
                    f"{count:,} rows of {fact.name} point at a deleted {link.column}",
                )

    def _own(self, name: str, sql: str) -> Iterator[Finding]:
        """A project's check returns the rows that break it. Each table's changed rows are `changed_<table>`."""
        parts = [
            f"{self.db.quote(f'changed_{table}')} as not materialized ({self.db.render(rows)})"
            for table, rows in self.changed.items()
        ]
        query = (
            f"with {', '.join(parts)} select count(*), min(to_json(found)::text) from (\n{sql}\n) as found"
        )
        try:
            count, example = self.db.verbatim(query).one()
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            raise StarloadError(f"db/checks/{name}.sql: {failure(error)[1]}") from None
        if count and (problem := json.loads(example).get("problem")):
            yield name, f"{problem} ({count - 1:,} more like it.)" if count > 1 else str(problem)
        elif count:
            yield name, f"{count:,} rows break it, such as {example[:300]}"
