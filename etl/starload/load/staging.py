"""Tables that hold a load's changes until it is published."""

from typing import Any
from uuid import uuid4
from zlib import crc32

import pyarrow as pa
import sqlalchemy as sa

from starload.load.copy import copy_in, sql_type
from starload.load.database import Database
from starload.load.own_tables import SCHEMA
from starload.load.tables import short

_STAGED = """
select relname, array_agg(attname::text order by attnum)
from pg_class inner join pg_attribute on attrelid = pg_class.oid and attnum > 0
where relnamespace = 'starload'::regnamespace and relkind = 'r' and starts_with(relname, 'stage_')
group by relname
"""


class Staging:
    """Each table holds one `kind` of change, such as inserts, to one `target`. `token` tells runs apart."""

    def __init__(self, db: Database, token: str = "") -> None:
        self._db, self._prefix = db, f"stage_{token or uuid4().hex[:8]}_"
        self._tables = {
            name: sa.table(name, *map(sa.column, columns), schema=SCHEMA)
            for name, columns in db.verbatim(_STAGED)
        }

    def get(self, target: str, kind: str) -> sa.TableClause | None:
        """None if there is no such change."""
        return self._tables.get(self._name(target, kind))

    def create(self, target: str, kind: str, schema: pa.Schema) -> sa.TableClause:
        name = self._name(target, kind)
        columns = [sa.Column(field.name, sql_type(field.type)) for field in schema]
        # Unlogged, so a crash of the server empties it; a handover counts the rows to notice.
        table = sa.Table(name, sa.MetaData(), *columns, schema=SCHEMA, prefixes=["unlogged"])
        self._db.execute(sa.schema.CreateTable(table))
        return self._tables.setdefault(name, table)

    def hold(self, target: str, kind: str, query: sa.Select[Any]) -> sa.TableClause:
        """The query's rows. Postgres works them out in parallel, which it never does for an insert."""
        table = sa.table(
            self._name(target, kind), *map(sa.column, query.selected_columns.keys()), schema=SCHEMA
        )
        self._db.verbatim(f"create unlogged table {self._db.name(table)} as {self._db.render(query)}")
        return self._tables.setdefault(table.name, table)

    def append(self, target: str, kind: str, data: pa.Table) -> sa.TableClause | None:
        table = self.get(target, kind)
        if len(data):
            table = self.create(target, kind, data.schema) if table is None else table
            copy_in(self._db, table, data)
        return table

    def analyze(self, target: str, kind: str) -> sa.TableClause | None:
        """The table, for a join: without statistics the planner may scan a whole fact for a few rows."""
        if (table := self.get(target, kind)) is not None:
            self._db.verbatim(f"set local default_statistics_target = 10; analyze {self._db.name(table)}")
        return table

    def drop(self, target: str | None = None, kind: str = "") -> None:
        """Drops this run's tables for one target, or every run's tables."""
        prefix = f"{self._prefix}{_tag(target)}_{kind}" if target else ""
        if names := [name for name in self._tables if name.startswith(short(prefix))]:
            self._db.verbatim(
                "drop table " + ", ".join(self._db.name(self._tables.pop(name)) for name in names)
            )

    def _name(self, target: str, kind: str) -> str:
        return short(f"{self._prefix}{_tag(target)}_{kind}")


def _tag(target: str) -> str:
    return f"{crc32(target.encode()):08x}"
