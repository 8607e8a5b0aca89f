"""Merges what was staged, then each derived source, checks it all and records it, in one transaction."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg2
from sqlalchemy.exc import IntegrityError

from starload.errors import RefusedFileError, RefusedFilesError, StarloadError
from starload.load import keys, ledger
from starload.load.database import Database, failure
from starload.load.merge import Merge
from starload.model.result import Check, LoadResult
from starload.quality.checks import CHECK_BEHIND, run_checks
from starload.stages import landing
from starload.stages.deriving import derived_job
from starload.stages.dimensions import build_dimensions, load_dimensions
from starload.stages.extracting import extract
from starload.stages.job import Job
from starload.stages.merging import Layer
from starload.stages.plan import blank_result

log = logging.getLogger("starload")


def publish(db: Database, job: Job, is_staged: bool = True) -> LoadResult:
    """Raises unless the checks pass; the caller, who holds the turn, then commits.

    Facts that aren't staged yet are built on the way.
    """
    plan, load = job.plan, _Load(db, job)
    with _constraints_as_checks(load.result):
        load.add(job, is_staged, None if plan.options.dry_run else job.project.url)
        for source in job.warehouse.derived:
            load.derive(source)
        job.progress("Checking and publishing", 0, 1)
        load.conclude()
    if plan.places and not plan.options.dry_run:
        loaded = [delivery.file_id for delivery in plan.deliveries if delivery.file_id in plan.places]
        landing.land(job.project, {plan.places[file]: plan.files[file] for file in loaded})
    job.progress("Checking and publishing", 1, 1)
    return load.result


class _Load:
    def __init__(self, db: Database, job: Job) -> None:
        self.db, self.job, self.result = db, job, blank_result(db, job.project)
        self.merge, self.expected = Merge(db, ledger.next_load_id(db)), Counter[str]()
        self.days: list[int] = []

    def add(self, job: Job, is_staged: bool, url: str | None = None) -> None:
        """`url` is for the first layer only: later, this transaction's own locks are in the way."""
        layer = Layer(self.merge, job)
        layer.relax_foreign_keys(url)
        layer.apply(is_staged, self.days)
        layer.record(self.result)
        self.expected.update(layer.expected)
        self.days += layer.days

    def derive(self, source: str) -> None:
        folder = landing.scratch(self.job.project, f"{self.job.plan.token}-query")
        try:
            if job := derived_job(self.merge, self.job, source, folder):
                extract(job, source)
                build_dimensions(self.db, job)
                load_dimensions(self.db, job)
                self.add(job, is_staged=False)
        except (RefusedFileError, RefusedFilesError) as refusal:
            # It can't be held back as a file is: the next load's query wouldn't see these rows as changed.
            raise StarloadError(str(refusal)) from None
        finally:
            folder.remove("")

    def conclude(self) -> None:
        db, job, result = self.db, self.job, self.result
        self.merge.forget_before(job.warehouse.keep_undo)
        result.checks += run_checks(db, job.project, job.star, self.merge, dict(self.expected))
        enforce(result)
        keys.restore(db, keys.foreign_keys(job.star))
        result.status, result.load_id, result.held_back = "loaded", self.merge.load_id, job.plan.held_back
        ledger.record_load(db, job.plan.options.kind, job.plan.started_at, result)


def enforce(result: LoadResult) -> None:
    for check in (check for check in result.checks if not check.passed and check.is_warning):
        log.warning("The check %s warns: %s", check.name, check.detail)
    if failed := [check for check in result.checks if check.stops_the_load]:
        error = StarloadError("\n".join(f"The check {check.name} failed: {check.detail}" for check in failed))
        error.result = result
        raise error


@contextmanager
def _constraints_as_checks(result: LoadResult) -> Iterator[None]:
    try:
        yield
    except (IntegrityError, psycopg2.IntegrityError) as error:
        code, message = failure(error)
        if code not in CHECK_BEHIND:
            raise
        result.checks = [Check(name=CHECK_BEHIND[code], passed=False, detail=message)]
        enforce(result)
