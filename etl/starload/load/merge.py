"""Set-based changes to published tables. Each leaves a trace, by which it can be checked and undone."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from starload.load import ledger
from starload.load.database import Database
from starload.load.own_tables import additions, builds_on, journal, loads
from starload.load.tables import key_of

Condition = sa.ColumnElement[bool]


def next_key(db: Database, table: sa.Table) -> int:
    given = sa.select(sa.func.max(additions.c.last_key)).where(additions.c.table_name == table.name)
    stored = sa.select(sa.func.max(key_of(table)))
    return (
        int(db.scalar(sa.select(sa.func.greatest(given.scalar_subquery(), stored.scalar_subquery(), 0)))) + 1
    )


class Merge:
    def __init__(self, db: Database, load_id: int) -> None:
        self.db, self.load_id = db, load_id

    def insert(self, table: sa.Table, rows: sa.FromClause | None, *where: Condition) -> int:
        if rows is None:
            return 0
        values = self._values(table, rows)
        query = sa.select(*values.values()).where(*where)
        statement = table.insert().from_select(list(values), query)
        return int(self.db.execute(statement.execution_options(preserve_rowcount=True)).rowcount)

    def update(self, table: sa.Table, rows: sa.FromClause | None) -> None:
        if rows is not None:
            key, values = key_of(table), self._values(table, rows)
            self.change(table, key == values.pop(key.name), values)

    def change(self, table: sa.Table, where: Condition, values: dict[str, Any]) -> int:
        self.journal(table, where)
        return int(self.db.execute(table.update().where(where).values(values)).rowcount)

    def delete(self, table: sa.Table, where: Condition) -> int:
        self.journal(table, where)
        return int(self.db.execute(table.delete().where(where)).rowcount)

    def note_additions(self, table: sa.Table, first_key: int, last_key: int | None = None) -> None:
        """Records the load's new rows, which have all the keys from `first_key` on."""
        last_key = last_key or self.db.scalar(sa.select(sa.func.max(key_of(table)))) or 0
        if last_key >= first_key:
            span = {"first_key": first_key, "last_key": last_key}
            upsert = insert(additions).values(load_id=self.load_id, table_name=table.name, **span)
            first, last = (
                sa.func.least(additions.c.first_key, first_key),
                sa.func.greatest(additions.c.last_key, last_key),
            )
            wider = {"first_key": first, "last_key": last}
            self.db.execute(upsert.on_conflict_do_update(additions.primary_key, set_=wider))

    def added(self, table: sa.Table, key: sa.ColumnElement[Any] | None = None) -> Condition:
        """Holds for the rows that the load inserted, or where `key` is that of one."""
        this = (additions.c.load_id == self.load_id) & (additions.c.table_name == table.name)
        span = self.db.execute(sa.select(additions.c.first_key, additions.c.last_key).where(this)).first()
        return (key_of(table) if key is None else key).between(*span) if span else sa.false()

    def journalled(self, table: sa.Table) -> Condition:
        """Picks from the journal the rows that the load updated or deleted."""
        return (journal.c.load_id == self.load_id) & (journal.c.table_name == table.name)

    def changed(self, table: sa.Table) -> sa.SelectBase:
        """The rows that the load inserted or updated, as they are now."""
        added = self.added(table)
        if self.db.scalar(sa.select(added).select_from(table).order_by(key_of(table)).limit(1)):
            return sa.select(table)  # Even its oldest row is new.
        if not self.db.scalar(sa.select(sa.exists().where(self.journalled(table)))):
            return sa.select(table).where(added)
        updated = key_of(table).in_(sa.select(journal.c.key).where(self.journalled(table)))
        return sa.union_all(sa.select(table).where(added), sa.select(table).where(updated, ~added))

    def images(self, table: sa.Table) -> sa.Subquery:
        """The rows that the load updated or deleted, as they were. A column added since is as it is now."""
        now = table.alias()
        was = sa.func.jsonb_populate_record(now.table_valued(), journal.c.before)
        row = was.table_valued(*table.c.keys()).lateral()
        source = journal.outerjoin(now, now.c[key_of(table).name] == journal.c.key).join(row, sa.true())
        older = ~self.added(table, journal.c.key)
        return sa.select(*row.c).select_from(source).where(self.journalled(table), older).subquery()

    def forget_before(self, age: timedelta) -> None:
        """Empties the journal of the loads that are too old to undo."""
        aged = sa.select(sa.func.max(loads.c.load_id)).where(loads.c.finished_at < sa.func.now() - age)
        if (last := self.db.scalar(aged) or 0) > (ledger.recall(self.db, "forgotten") or 0):
            for table in (journal, builds_on):
                self.db.execute(table.delete().where(table.c.load_id <= last))
            ledger.remember(self.db, "forgotten", last)

    def _values(self, table: sa.Table, rows: sa.FromClause) -> dict[str, Any]:
        stamp = {"load_id": sa.literal(self.load_id)} if "load_id" in table.c else {}
        return stamp | dict(rows.c.items())

    def journal(self, table: sa.Table, where: Condition) -> None:
        image = sa.func.to_jsonb(sa.literal_column(f"{self.db.quote(table.name)}.*"))
        rows = sa.select(sa.literal(self.load_id), sa.literal(table.name), key_of(table), image).where(where)
        # A row that one load changes twice keeps its first image.
        self.db.execute(insert(journal).from_select(journal.c.keys(), rows).on_conflict_do_nothing())
