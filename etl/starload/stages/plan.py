"""Decides what a load will read. A run with nothing new ends here, so this imports nothing heavy."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatch
from functools import partial
from hashlib import sha256
from importlib import import_module
from itertools import count
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from pydantic import BaseModel, Field

from starload.errors import RefusedFileError, StarloadError, UsageError
from starload.extract.lake import PENDING, Place, run_name
from starload.extract.listing import File, digest, for_each
from starload.load import ledger
from starload.load.database import Database
from starload.model.delivery import COUNTS, Delivery
from starload.model.result import LoadResult
from starload.project import Project
from starload.stages import erasures, landing

log = logging.getLogger("starload")


class Options(BaseModel):
    kind: Literal["run", "replay"] = "run"
    as_of: date | None = None
    dry_run: bool = False
    keep_going: bool = False
    overwrite: bool = False
    engine: Literal["pandas", "spark"] = "pandas"
    again: list[str] = []
    """Names or globs of files to read even if they are unchanged or undone."""
    outdated: set[int] = set()
    """The ids of files to read again, if still there, because their rows used attributes that change."""


class Plan(BaseModel):
    options: Options
    base: int
    """The last publish when the plan was made. After another one, the plan is out of date."""
    as_of: date = Field(default_factory=date.today)
    token: str = Field(default_factory=lambda: uuid4().hex[:12])
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    deliveries: list[Delivery] = []
    files: dict[int, File] = {}
    places: dict[int, Place] = {}
    """Where in the lake the files that it lacks will go."""
    is_behind: bool = False
    """The lake has further runs that the warehouse lacks."""
    held_back: dict[str, str] = {}
    afresh: list[str] = []
    """The derived sources whose queries are to see every row as changed."""

    @property
    def is_due(self) -> bool:
        return bool(self.deliveries or self.held_back or self.afresh)

    def of(self, source: str) -> list[Delivery]:
        return sorted((d for d in self.deliveries if d.source == source), key=lambda d: d.file_id)


def plan_run(db: Database, project: Project, options: Options) -> Plan:
    if options.as_of and not date(1900, 1, 1) <= options.as_of <= date.today() + timedelta(days=1):
        raise UsageError(f"--as-of {options.as_of} must be a day from 1900 to today.")
    # Machines in different zones disagree on today, which must not make a new file look late.
    as_of = options.as_of or max(date.today(), ledger.last_snapshot(db))
    plan = Plan(options=options, base=ledger.last_publish(db), as_of=as_of)
    plan.afresh = [name for name in project.warehouse.derived if is_afresh(db, project, options, name)]
    erasures.adopt(db, project)
    if options.kind != "replay":
        try:
            _Planner(db, project, plan).add_all()
        finally:
            if not (options.dry_run and plan.deliveries):
                landing.clear_scratch(project, plan.token)
    return plan


def declaration_of(project: Project, name: str) -> str:
    source = project.warehouse.sources[name]
    sql = landing.query_of(project, source) if source.is_derived else None
    return project.declaration_of(name) + (sha256(sql.encode()).hexdigest()[:16] if sql else "")


def is_afresh(db: Database, project: Project, options: Options, source: str) -> bool:
    """Whether a derived source needs all rows. That is also how its rejects are tried again."""
    is_replayed = options.kind == "replay" and ledger.has_open_rejects(db, source)
    is_changed = ledger.last_declaration(db, source) != declaration_of(project, source)
    return is_replayed or is_changed or source in options.again


def blank_result(db: Database, project: Project) -> LoadResult:
    """The result of a load that reads nothing."""
    sources, arrivals, stale = project.warehouse.sources, ledger.last_arrivals(db), {}
    for name, source in sources.items():
        if (
            source.stale_after
            and name in arrivals
            and datetime.now(UTC) - arrivals[name] > source.stale_after
        ):
            since = f"{arrivals[name].astimezone(UTC):%Y-%m-%d %H:%M} UTC"
            stale[name] = f"The source {name} is stale: nothing new since {since}. Has its export stopped?"
    return LoadResult(sources={name: dict.fromkeys(COUNTS, 0) for name in sources}, stale=stale)


class _Due(NamedTuple):
    file: File
    digest: str
    read: Any = None
    """The earlier reading that this one repeats."""
    place: Place | None = None


class _Planner:
    def __init__(self, db: Database, project: Project, plan: Plan) -> None:
        self.db, self.project, self.plan, self.options = db, project, plan, plan.options
        self.sources = {n: s for n, s in project.warehouse.sources.items() if not s.is_derived}
        self.reads = {name: ledger.last_reads(db, name) for name in self.sources}
        self.declarations = {name: declaration_of(project, name) for name in self.sources}
        self.lake, self.ids = landing.lake_of(project), count(ledger.next_file_id(db))
        self.names = list(project.warehouse.derived)

    def add_all(self) -> None:
        if not self.options.dry_run and self.project.warehouse.lands:
            erasures.record(self.db, self.project)
            landing.withdraw_undone(self.db, self.project)
            self.lake.remove(PENDING)
        kept = {name: self.lake.files(name) if s.lands else {} for name, s in self.sources.items()}
        behind = self._first_unloaded(kept)
        found = {name: landing.origins(self.project, source) for name, source in self.sources.items()}
        if not behind:
            self._require_files(found)
        for name, source in self.sources.items():
            due = list(self._from_lake(name, kept[name], behind))
            if not (behind and source.lands):
                due += self._from_database(name) if source.database else self._from_files(name, found[name])
            self._add(name, due)
        for pattern in self.options.again:
            if not any(_asked_for(name, [pattern]) for name in self.names):
                raise UsageError(f"--again {pattern} matches no file of any source.")

    def _first_unloaded(self, kept: dict[str, dict[Place, File]]) -> str | None:
        """The lake's first run that the warehouse lacks. The load then repeats that run, on its day."""
        runs = {p.run: p.day for name in kept for p in kept[name] if str(p) not in self.reads[name]}
        if runs:
            self.plan.as_of, self.plan.is_behind = runs[min(runs)], len(runs) > 1
            log.info("Loading the run %s from the lake; %d more to come", min(runs), len(runs) - 1)
        return min(runs, default=None)

    def _require_files(self, found: dict[str, dict[str, File]]) -> None:
        missing = [
            f"The source {name} has never had a file: nothing matches {', '.join(source.files)}."
            for name, source in self.sources.items()
            if source.files and not (found[name] or self.reads[name])
        ]
        if missing:
            raise StarloadError("\n".join(missing))

    def _from_lake(self, source: str, kept: dict[Place, File], run: str | None) -> Iterator[_Due]:
        for place, file in sorted(kept.items(), key=lambda item: (item[0].run, item[0].file)):
            self.names.append(file.name)
            if read := self.reads[source].get(file.name):
                if self._is_read_again(source, read, file.name):
                    yield _Due(replace(file, signature=read.signature), read.digest, read)
            elif place.run == run:
                yield _Due(file, digest(file))

    def _from_database(self, source: str) -> Iterator[_Due]:
        place = self._place(source, f"{source}.csv")
        last = [place for place, read in landing.placed(self.reads[source]).items() if not read.is_undone]
        since = last[-1] if last and source not in self.options.again else None
        self.names.append(source)
        if new := landing.read_database(self.project, place, since, self.plan.token, self.options.dry_run):
            yield _Due(*new, place=place)

    def _from_files(self, source: str, found: dict[str, File]) -> Iterator[_Due]:
        land = self.sources[source].land
        landed = {place.file: read for place, read in landing.placed(self.reads[source]).items()}
        reads = {f: landed.get(name) if land else self.reads[source].get(f.name) for name, f in found.items()}
        touched = (file for file, read in reads.items() if not _is_untouched(file, read))
        # A file that was never read means a load, whose longest import can hide the hashing.
        hashed = for_each(digest, touched, None if all(reads.values()) else partial(import_module, "pandas"))
        for name, file in found.items():
            self.names.append(file.name)
            read: Any = reads[file]
            try:
                content = hashed[file].result() if file in hashed else read.digest
            except RefusedFileError as refusal:
                self.plan.held_back[refusal.file] = refusal.cause
                continue
            is_wanted = land == "move" or _asked_for(file.name, self.options.again)
            if not read or content != read.digest or (read.is_undone and is_wanted):
                yield _Due(file, content, place=self._place(source, name) if land else None)
            elif not land and self._is_read_again(source, read, file.name):
                yield _Due(file, content, read)
            elif land == "move" and not self.options.dry_run:
                landing.take_away([file])
            elif file.signature != read.signature:
                ledger.resign(self.db, read, file.signature)

    def _is_read_again(self, source: str, read: Any, name: str) -> bool:
        is_changed = read.declaration != self.declarations[source] or read.file_id in self.options.outdated
        return not read.is_undone and (is_changed or _asked_for(name, self.options.again))

    def _place(self, source: str, name: str) -> Place:
        return Place(source, self.plan.as_of, run_name(self.plan.started_at), name)

    def _add(self, source: str, due: list[_Due]) -> None:
        digests = ledger.digests(self.db, source) if due else set()
        is_late = bool(due) and self.plan.as_of < ledger.last_snapshot(self.db, source)
        for file, content, read, place in due:
            if read:
                history = {name: getattr(read, name) for name in ("file_id", "as_of", "is_late")}
                history |= {"kind": "again", "had": read.present}
                if read.rejected and self.sources[source].replaces:
                    history["later_days"] = ledger.later_days(self.db, source, read.file_id)
            else:
                history = {"file_id": next(self.ids), "as_of": self.plan.as_of, "is_late": is_late}
                # A database that says again what it once said has changed back.
                history["is_repeat"] = content in digests and not self.sources[source].database
            digests.add(content)
            facts = {"name": file.name, "digest": content, "signature": file.signature}
            delivery = Delivery(source=source, declaration=self.declarations[source], **facts, **history)
            self.plan.deliveries.append(delivery)
            self.plan.files[delivery.file_id] = file
            if place:
                self.plan.places[delivery.file_id] = place


def _is_untouched(file: File, read: Any) -> bool:
    return bool(read and file.signature and file.signature == read.signature)


def _asked_for(name: str, patterns: list[str]) -> bool:
    return any(
        pattern in (name, name.rpartition("/")[2]) or fnmatch(name, pattern) or fnmatch(name, f"*/{pattern}")
        for pattern in patterns
    )
