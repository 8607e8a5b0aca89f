"""One connection to the warehouse, and what its failures mean to the user."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any

import psycopg2
import sqlalchemy as sa
from psycopg2.errors import InFailedSqlTransaction
from psycopg2.extensions import quote_ident
from sqlalchemy.exc import ArgumentError, DBAPIError, PendingRollbackError

from starload.errors import StarloadError, TransientError, UsageError

log = logging.getLogger("starload")

_LOCK = 0x5354_4152_4C4F_4144
# Only for the transaction, so that they also hold behind PgBouncer and leak to no one.
_SETTINGS = """
set local search_path = public; set local datestyle = 'ISO, YMD'; set local jit = off;
set local work_mem = '64MB'; set local maintenance_work_mem = '256MB'; set local random_page_cost = 1.1;
set local standard_conforming_strings = on; set local idle_in_transaction_session_timeout = 0
"""
# Connection, rollback, resources, lock, shutdown and I/O; see "PostgreSQL Error Codes".
_PASSING = ("08", "40", "53", "55P03", "57P", "58")
_REFUSED = ("authentication failed", "does not exist", "no password supplied", "pg_hba.conf")


class Database:
    """A transaction begins with the first statement. Threads may share it: they take turns."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._lock = RLock()
        self._failure: Exception | None = None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """A thread that finds the transaction broken gets the error that broke it, whoever met that."""
        with self._lock:
            try:
                yield
                return
            except (DBAPIError, PendingRollbackError, psycopg2.Error) as error:
                if not (self._failure and _is_aftermath(error)):
                    self._failure = error
                    raise
            raise self._failure

    def execute(self, statement: sa.Executable, rows: Any = None) -> Any:
        with self._turn():
            return self.connection.execute(statement, rows)

    def rows(self, statement: sa.Executable) -> Sequence[Any]:
        return list(self.execute(statement))

    def scalar(self, statement: sa.Executable) -> Any:
        return self.execute(statement).scalar()

    def verbatim(self, sql: str) -> Any:
        """Runs SQL in which `%` and `:` mean what they mean to Postgres."""
        with self._turn():
            return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with self._turn():
            if not self.connection.in_transaction():
                self.connection.begin()
            with self.connection.connection.cursor() as cursor:  # type: ignore[attr-defined]
                yield cursor

    def render(self, statement: sa.ClauseElement) -> str:
        """The statement with its values bound by the driver, for COPY, which takes no parameters."""
        compiled = statement.compile(self.connection, compile_kwargs={"render_postcompile": True})
        with self.cursor() as cursor:
            return str(cursor.mogrify(str(compiled), compiled.params).decode())

    def quote(self, name: str) -> str:
        """For `verbatim`: SQLAlchemy's own quoting doubles a `%`."""
        with self.cursor() as cursor:
            return str(quote_ident(name, cursor))

    def name(self, table: sa.TableClause) -> str:
        return f"{self.quote(table.schema or 'public')}.{self.quote(table.name)}"

    def has(self, table: sa.TableClause) -> bool:
        return self.scalar(sa.select(sa.func.to_regclass(self.name(table)))) is not None

    def is_empty(self, table: sa.TableClause) -> bool:
        return not self.scalar(sa.select(sa.exists().select_from(table)))

    def take_turn(self) -> None:
        """Waits until no other load is running, and keeps the others out until this transaction ends."""
        self.verbatim("set local statement_timeout = 0")
        if not self.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_LOCK))):
            log.info("Waiting for another load to finish")
            self.verbatim("set local lock_timeout = 0")
            self.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))

    def savepoint(self) -> sa.NestedTransaction:
        return self.connection.begin_nested()

    def commit(self) -> None:
        self.connection.commit()

    def rollback(self) -> None:
        self.connection.rollback()


@contextmanager
def connect(url: str) -> Iterator[Database]:
    """Whatever hasn't been committed at the end is rolled back."""
    address = _parse(url)
    defaults = {"connect_timeout": "10", "application_name": "starload", "keepalives_idle": "30"}
    engine = sa.create_engine(
        address.update_query_dict({**defaults, **address.query, "client_encoding": "utf8"}),
        poolclass=sa.NullPool,
        isolation_level="READ COMMITTED",
        hide_parameters=True,
        use_native_hstore=False,
    )
    sa.event.listen(engine, "begin", lambda connection: connection.connection.cursor().execute(_SETTINGS))
    with explained():
        connection = engine.connect()
        try:
            yield Database(connection)
        finally:
            with suppress(DBAPIError):  # The server rolls back for a connection that is lost.
                connection.close()


@contextmanager
def explained() -> Iterator[None]:
    """Turns the driver's errors, and a full disk, into the user's."""
    try:
        yield
    except (DBAPIError, psycopg2.Error) as error:
        first: BaseException = error
        # Rolling back on a connection that is lost fails too, and says less.
        while isinstance(first.__context__, DBAPIError | psycopg2.Error) and not _is_aftermath(
            first.__context__
        ):
            first = first.__context__
        code, message = failure(first)
        if code is None and any(sign in message for sign in _REFUSED):
            raise StarloadError(f"Postgres refused the connection; check DATABASE_URL. {message}") from None
        if code is None:
            raise TransientError(
                f"Postgres can't be reached; check the server and DATABASE_URL. {message}"
            ) from None
        raise (TransientError if code.startswith(_PASSING) else StarloadError)(
            f"Postgres: {message}"
        ) from None
    except OSError as error:
        raise TransientError(str(error)) from None


def failure(error: BaseException) -> tuple[str | None, str]:
    """A database error's SQLSTATE, and its message without the statement or a row's values."""
    cause: Any = getattr(error, "orig", error)
    return cause.pgcode, cause.diag.message_primary or " ".join(str(cause).split())


def _is_aftermath(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    return isinstance(cause, InFailedSqlTransaction | PendingRollbackError | psycopg2.InterfaceError)


def _parse(url: str) -> sa.URL:
    try:
        address = sa.make_url(url)
    except (ArgumentError, ValueError):
        address = None
    # An "@" in the host is the tail of a password, which the driver would go on to print.
    if (
        not address
        or address.get_backend_name() not in ("postgres", "postgresql")
        or "@" in (address.host or "")
    ):
        raise UsageError(
            "DATABASE_URL must look like postgresql://user:password@host:5432/database, "
            "with characters such as @ and / in the password percent-encoded."
        )
    return address.set(drivername="postgresql+psycopg2")
