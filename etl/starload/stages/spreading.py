"""Builds and stages a fact's buckets on other machines, each through a connection of its own."""

from functools import partial

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from starload.load.database import Database, connect
from starload.load.staging import Staging
from starload.model.fact import Fact
from starload.stages.buckets import Bucket
from starload.stages.facts import FactStage, save_totals
from starload.stages.job import Built, Job
from starload.stages.outcomes import note


def stage_fact_elsewhere(db: Database, job: Job, fact: Fact) -> None:
    """No fact row comes back: only counts, and what each bucket adds to the summaries."""
    with connect(job.project.url) as side:  # The workers can see only what is committed.
        staging = Staging(side, job.plan.token)
        staging.drop(fact.name)
        done = staging.create(fact.name, "buckets", pa.schema({"number": pa.int64()}))
        side.verbatim(f"alter table {side.name(done)} add primary key (number)")
        stage = FactStage(side, job, fact)
        side.commit()
    buckets, built = stage.parts.buckets(), Built(first_key=stage.first_key)
    for bucket, (outcome, summaries) in zip(
        buckets, job.each(partial(_stage, fact.name), buckets), strict=True
    ):
        built.add(outcome)
        stage.totals.add({name: job.work.read(f"{name}.{bucket.number}") for name in summaries})
    stage.conclude(built)
    save_totals(job, stage.totals)


def _stage(name: str, job: Job, bucket: Bucket) -> tuple[Built, list[str]]:
    with connect(job.project.url) as db:
        stage = FactStage(db, job, job.warehouse.facts[name])
        result = stage.build(bucket)
        done = Staging(db, job.plan.token).get(name, "buckets")
        assert done is not None
        # Workers take turns to create the tables, and then fill them side by side.
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(done.name))))
        staging = Staging(db, job.plan.token)
        for kind, rows in result.changes.items():
            if len(rows) and staging.get(name, kind) is None:
                staging.create(name, kind, rows.schema)
        db.commit()
        # The mark commits with the rows, so a task that is run twice stages them once.
        if db.rows(
            insert(done).values(number=bucket.number).on_conflict_do_nothing().returning(done.c.number)
        ):
            for kind, rows in result.changes.items():
                staging.append(name, kind, rows)
        db.commit()
    for summary, rows in result.totals.items():
        job.work.write(f"{summary}.{bucket.number}", rows)
    outcome = Built(first_key=stage.first_key)
    note(outcome, result.counts, result.changes)
    return outcome, list(result.totals)
