"""A load cut into steps that may run on different machines, at different times, and more than once.

A step leaves a receipt once its work is whole. It does nothing if it has one already, if an earlier step
has none, or if the plan is out of date; and `finish` loads afresh unless all is in place. So whatever
happens between steps costs time, and never a row. Heavy modules are imported by the steps that need them.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa
from pydantic import BaseModel

from starload.errors import OutdatedError, RefusedFileError, RefusedFilesError
from starload.extract.listing import check_unchanged
from starload.extract.remote import reaching
from starload.load import ledger
from starload.load.database import Database, connect, explained
from starload.load.own_tables import SCHEMA
from starload.load.staging import Staging
from starload.logs import log_result
from starload.model.result import LoadResult
from starload.pipeline import load_what_is_new
from starload.project import Project
from starload.stages.job import Job
from starload.stages.plan import Options, Plan, blank_result, declaration_of, plan_run
from starload.stages.session import session
from starload.stages.work import work_of

log = logging.getLogger("starload")

STEPS = ("build_dimensions", "load_dimensions", "build_facts", "load_facts")
_OUT_OF_DATE = "This run's work is out of date or incomplete, so its last step loads whatever is new"


class _Start(BaseModel):
    plan: Plan
    declared: list[str]
    warehouse: str


class _Receipt(BaseModel):
    staged: dict[str, int] = {}
    """The rows in each staging table: a crash of the server empties those without a word."""


def begin(project: Project) -> tuple[str | None, LoadResult]:
    """Clears what earlier runs left, and plans. The token that names the run is None if nothing is new."""
    with session(project, "run") as turn, reaching():
        Staging(turn.db).drop()
        work_of(project, "handover").remove()
        plan, result = plan_run(turn.db, project, Options()), blank_result(turn.db, project)
        result.schema_changes = turn.schema_changes
        if plan.held_back:
            raise RefusedFilesError(plan.held_back)
        if not plan.is_due:
            log_result(result)
            return None, result
        work = work_of(project, f"handover/{plan.token}")
        work.reset()
        work.save("start", _Start(plan=plan, declared=_declared(project), warehouse=_address(turn.db)))
        return plan.token, result


class Handover:
    """The steps of the run that `begin` named `token`."""

    def __init__(self, project: Project, token: str) -> None:
        self.project, self.work = project, work_of(project, f"handover/{token}")

    def extract(self, source: str) -> None:
        from starload.stages.extracting import extract

        with self._unless_lost():
            if job := self._due(f"extract.{source}", None):
                extract(job, source)
                self.work.save(f"extract.{source}.receipt", _Receipt())

    def build_dimensions(self) -> None:
        from starload.stages.dimensions import build_dimensions

        self._step("build_dimensions", build_dimensions)

    def load_dimensions(self) -> None:
        from starload.stages.dimensions import load_dimensions

        self._step("load_dimensions", load_dimensions)

    def build_facts(self) -> None:
        self._step("build_facts", _build_facts)

    def load_facts(self) -> None:
        self._step("load_facts", _load_facts)

    def finish(self) -> LoadResult:
        """Checks and publishes what was staged, or else whatever is new by now."""
        from starload.stages.publishing import publish

        with session(self.project, "run") as turn:
            db, result = turn.db, None
            with self._unless_lost(), db.savepoint():
                if job := self._due("finish", db):
                    result = publish(db, job)
            if result is None:
                Staging(db).drop()
                result = load_what_is_new(db, self.project, Options())
            log_result(result)
        with suppress(OSError), reaching():  # The load is published, and the next run clears what is left.
            self.work.remove()
        return result

    def _step(self, name: str, stage: Callable[[Database, Job], list[str] | None]) -> None:
        """A stage may name the work files that no later one needs."""
        with connect(self.project.url) as db, self._unless_lost():
            db.take_turn()
            if job := self._due(name, db):
                spent = stage(db, job)
                receipt = _Receipt(staged=_staged(db, job.plan.token))
                db.commit()
                self.work.save(f"{name}.receipt", receipt)
                self.work.discard(spent or [])

    @contextmanager
    def _unless_lost(self) -> Iterator[None]:
        with explained(), reaching():
            try:
                yield
            except (FileNotFoundError, OutdatedError):
                log.warning(_OUT_OF_DATE)

    def _due(self, step: str, db: Database | None) -> Job | None:
        """The job, if the step is still to be done on it. Raises `FileNotFoundError` for missing work."""
        with suppress(FileNotFoundError):
            self.work.recall(f"{step}.receipt", _Receipt)
            log.info("This step is done already")
            return None
        start = self.work.recall("start", _Start)
        if start.plan.is_behind:
            log.info("The warehouse is several runs behind its lake; the last step catches up on them all")
            return None
        job = Job(self.project, start.plan, self.work)
        if (
            start.declared == _declared(self.project)
            and _files_stand(job.plan)
            and (db is None or self._warehouse_stands(db, start, job, step))
        ):
            return job
        log.warning(_OUT_OF_DATE)
        return None

    def _warehouse_stands(self, db: Database, start: _Start, job: Job, step: str) -> bool:
        """Whether it is as the plan found it, and as each earlier step left it."""
        if (_address(db), ledger.last_publish(db)) != (start.warehouse, start.plan.base):
            return False
        steps = [*(f"extract.{source}" for source in job.sources), *STEPS, "finish"]
        receipts = [self.work.recall(f"{name}.receipt", _Receipt) for name in steps[: steps.index(step)]]
        staged = _staged(db, start.plan.token)
        return all(receipt.staged.items() <= staged.items() for receipt in receipts)


def _declared(project: Project) -> list[str]:
    return [project.fingerprint, *(declaration_of(project, name) for name in project.warehouse.sources)]


def _address(db: Database) -> str:
    url = db.connection.engine.url
    return f"{url.host}:{url.port}/{url.database}"


def _files_stand(plan: Plan) -> bool:
    """False once a file has been mended or taken away, so that clearing the task that failed is enough."""
    with suppress(RefusedFileError):
        for file in plan.files.values():
            check_unchanged(file)
        return True
    return False


def _staged(db: Database, token: str) -> dict[str, int]:
    names = [n for n in sa.inspect(db.connection).get_table_names(SCHEMA) if n.startswith(f"stage_{token}_")]
    return {n: db.scalar(sa.select(sa.func.count()).select_from(sa.table(n, schema=SCHEMA))) for n in names}


class _Buckets(BaseModel):
    kinds: list[list[str]] = []
    """For each bucket, the kinds of its changes."""


def _build_facts(db: Database, job: Job) -> list[str]:
    from starload.stages.facts import FactStage, due_facts, save_totals

    for fact in due_facts(job):
        saved, stage = _Buckets(), FactStage(db, job, fact)
        with stage.building() as buckets:
            for n, changes in enumerate(buckets):
                saved.kinds.append([kind for kind, table in changes.items() if len(table)])
                for kind in saved.kinds[-1]:
                    job.work.write(f"{fact.name}.bucket.{n}.{kind}", changes[kind])
        save_totals(job, stage.totals)
        job.work.save(f"{fact.name}.buckets", saved)
    return [part for fact in due_facts(job) for part in job.extracted(fact.source).tables["rows"]]


def _load_facts(db: Database, job: Job) -> list[str]:
    from starload.stages.facts import due_facts, load_fact

    spent: list[str] = []
    for fact in due_facts(job):
        saved = job.work.recall(f"{fact.name}.buckets", _Buckets).kinds
        names = [{kind: f"{fact.name}.bucket.{n}.{kind}" for kind in kinds} for n, kinds in enumerate(saved)]
        load_fact(db, job, fact, ({kind: job.work.read(name) for kind, name in of.items()} for of in names))
        spent += [name for of in names for name in of.values()]
    return spent
