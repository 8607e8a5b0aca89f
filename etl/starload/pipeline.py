"""A load, stage by stage. Stages are imported late: a run with nothing new ends before pandas could load."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Literal

from starload.logs import log_result
from starload.model.result import LoadResult, Progress
from starload.project import Project, ProjectLike
from starload.stages.plan import Options, blank_result, plan_run
from starload.stages.session import session

if TYPE_CHECKING:
    from starload.load.database import Database
    from starload.stages.job import Job


def stages(db: Database, job: Job) -> LoadResult:
    """Extract, transform, stage, check, publish. No one sees any of it until the caller commits."""
    from starload.stages import dimensions, extracting, facts, publishing, spreading

    while job.unread:
        extracting.extract(job, job.unread[0])
        job.unread.pop(0)
    dimensions.build_dimensions(db, job)
    dimensions.load_dimensions(db, job, stage_inserts=False)
    if not job.spread:
        return publishing.publish(db, job, is_staged=False)
    for fact in facts.due_facts(job):
        spreading.stage_fact_elsewhere(db, job, fact)
    return publishing.publish(db, job)


def load_what_is_new(
    db: Database, project: Project, options: Options, progress: Progress | None = None
) -> LoadResult:
    plan = plan_run(db, project, options)
    if not (plan.is_due or options.kind == "replay"):
        return blank_result(db, project)
    from starload.stages.running import run_plan

    return run_plan(db, project, plan, stages, progress)


def run(
    project: ProjectLike = ".",
    *,
    as_of: date | None = None,
    dry_run: bool = False,
    keep_going: bool = False,
    overwrite: bool = False,
    again: Sequence[str] = (),
    engine: Literal["pandas", "spark"] = "pandas",
    progress: Progress | None = None,
) -> LoadResult:
    """Loads what is new. A failure raises `StarloadError` and publishes nothing."""
    options = Options(
        as_of=as_of,
        dry_run=dry_run,
        keep_going=keep_going,
        overwrite=overwrite,
        again=list(again),
        engine=engine,
    )
    return _load(Project.of(project), options, progress)


def replay(
    project: ProjectLike = ".",
    *,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> LoadResult:
    """Tries the open rejects again under today's declaration. `overwrite` accepts conflicts."""
    options = Options(kind="replay", overwrite=overwrite, dry_run=dry_run, keep_going=True)
    return _load(Project.of(project), options, progress)


def _load(project: Project, options: Options, progress: Progress | None) -> LoadResult:
    with session(project, options.kind, options.dry_run) as turn:
        result = load_what_is_new(turn.db, project, options, progress)
        result.schema_changes, result.dry_run = turn.schema_changes, options.dry_run
        result.load_id = None if options.dry_run else result.load_id
        log_result(result)
    if project.warehouse.dbt and not options.dry_run:
        from starload import dbt

        dbt.build(project)
    return result
