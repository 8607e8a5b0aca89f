"""Sets keys aside for a bulk load and puts them back, which is many times faster than row by row."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import AddConstraint, CreateIndex, DropConstraint, DropIndex

from starload.load.database import Database, connect, failure
from starload.load.tables import Star

log = logging.getLogger("starload")

BULK_ROWS = 100_000
"""From here on a load is no daily one, and may run DDL."""
_FEW_ROWS = 1_000
# A foreign-key trigger costs as much as validating about 25 rows at once, or as scanning 400.
_ROWS_VALIDATED, _ROWS_SCANNED = 25, 400

_EXISTING = """
select relname from pg_class where relnamespace::regnamespace::text in ('public', 'starload')
union all select conname from pg_constraint where connamespace = 'public'::regnamespace
"""
_USER_TRIGGERS = """
select exists (select from pg_trigger inner join pg_class on tgrelid = pg_class.oid
where not tgisinternal and relnamespace = 'public'::regnamespace and relname = any(:names))
"""


def existing_names(db: Database) -> set[str]:
    return set(db.verbatim(_EXISTING).scalars())


def indexes(table: sa.Table) -> list[Any]:
    """A BRIN first: it is built on one core, which leaves the other to the caller's last sums."""
    keys = [*([table.primary_key] if table.primary_key else []), *sorted(table.indexes, key=str)]
    return sorted(keys, key=lambda key: key.dialect_kwargs.get("postgresql_using") != "brin")


def foreign_keys(star: Star) -> list[Any]:
    keys = (key for table in star.metadata.tables.values() for key in table.foreign_key_constraints)
    return sorted(keys, key=lambda key: str(key.name))


def restore(db: Database, keys: Iterable[Any]) -> None:
    """Adds those of the indexes and constraints that are missing."""
    present = existing_names(db)
    for key in (key for key in keys if key.name not in present):
        db.execute(
            CreateIndex(key) if isinstance(key, sa.Index) else AddConstraint(key, isolate_from_table=False)
        )


def bare_if_empty(db: Database, table: sa.Table, rows: int) -> None:
    """Drops an empty table's indexes until `restore`, in this transaction, if many rows are to come."""

    def strip() -> None:
        _drop(db, indexes(table))
        # A file that this transaction made needs no write-ahead log where `wal_level` is minimal. If the
        # old one has no page, then no older snapshot has a row to lose.
        if not db.scalar(sa.select(sa.func.pg_relation_size(db.name(table)))):
            db.verbatim(f"truncate only {db.name(table)}; set local backend_flush_after = '2MB'")

    if rows >= BULK_ROWS and db.is_empty(table):
        _unless_in_use(db, strip)


def bare_dimension(db: Database, star: Star, table: sa.Table, rows: int) -> None:
    """The same before there is any fact. The blank member stays, and so does the key that facts point at."""
    if rows >= BULK_ROWS and all(db.is_empty(star[name]) for name in star.warehouse.facts):
        _unless_in_use(db, lambda: _drop(db, [*table.indexes]))


def relax_foreign_keys(db: Database, star: Star, url: str | None, written: int, deleted: int) -> None:
    """Spares this transaction the triggers, where that pays. The referential check stands in for them.

    `written` counts fact rows and `deleted` dimension rows, each of which would scan the facts. Call this
    before the transaction touches the star; `url` is None if nothing may be committed on the side.
    """
    names = list(star.warehouse.facts)
    size = db.scalar(
        sa.text("select sum(greatest(reltuples, 0)) from pg_class where relname = any(:n)").bindparams(
            n=names
        )
    )
    triggers = written + deleted * (size or 0) / _ROWS_SCANNED
    if triggers < _FEW_ROWS or _skip_triggers(db, star):
        return
    if url and triggers >= max(BULK_ROWS, (size or 0) / _ROWS_VALIDATED):
        # Dropping a key locks readers out until the commit, and adding one doesn't: so commit the drop now.
        # If the load dies, the next run adds them back.
        with connect(url) as side:
            _unless_in_use(side, lambda: _drop(side, foreign_keys(star)))
            side.commit()


def _skip_triggers(db: Database, star: Star) -> bool:
    allowed = db.scalar(sa.select(sa.func.has_parameter_privilege("session_replication_role", "set")))
    if not allowed or db.scalar(sa.text(_USER_TRIGGERS).bindparams(names=star.warehouse.table_names)):
        return False
    db.verbatim("set local session_replication_role = replica")
    return True


def _drop(db: Database, keys: list[Any]) -> None:
    for key in keys:
        is_index = isinstance(key, sa.Index)
        db.execute(DropIndex(key) if is_index else DropConstraint(key))


def _unless_in_use(db: Database, change: Callable[[], None]) -> None:
    """Later readers would queue behind a change that waits for an earlier one, so it gives up soon."""
    patience = db.scalar(sa.select(sa.func.current_setting("lock_timeout")))
    for _ in range(5):
        try:
            with db.savepoint():
                db.verbatim("set local lock_timeout = '100ms'")
                change()
                db.execute(sa.select(sa.func.set_config("lock_timeout", patience, True)))
                return
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            cause = failure(error)[1]
    log.info("Keys stay in place during this load, which is slower: %s", cause)
