"""What the stages of one load share, and the notes that each leaves for the next."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

import pyarrow as pa
from pydantic import BaseModel

from starload.errors import RefusedFilesError
from starload.load.tables import Star
from starload.model.delivery import Delivery, Tally
from starload.model.result import Progress
from starload.model.warehouse import Warehouse
from starload.project import Project
from starload.stages.plan import Plan
from starload.stages.work import Work

Spread = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Calls a function on each item, on other machines, and gives the results in order."""
T = TypeVar("T")


class Extracted(BaseModel):
    deliveries: list[Delivery] = []
    tables: dict[str, list[str]] = {}
    """By name, the parts in the work folder that make up a table."""
    rows: int = 0
    labels: dict[str, list[str]] = {}
    days: list[int] = []
    """The first and the last day that the rows need in the calendar."""

    def add(self, share: "Extracted") -> None:
        self.deliveries += share.deliveries
        self.rows += share.rows
        days = self.days + share.days
        self.days = [min(days), max(days)] if days else []
        for own, more in ((self.tables, share.tables), (self.labels, share.labels)):
            for name, items in more.items():
                own[name] = list(dict.fromkeys([*own.get(name, []), *items]))


class Built(BaseModel):
    """What became of the rows for one table."""

    first_key: int
    counts: list[tuple[int, str, int]] = []
    """File id, outcome and rows."""
    reasons: list[tuple[int, str, int, int]] = []
    """File id, reason, how many rows were rejected for it, and the line of the first."""
    rows: Counter[str] = Counter()
    """By kind of change, its number of rows."""
    snapshots: list[int] = []

    def add(self, other: "Built") -> None:
        self.counts += other.counts
        self.rows.update(other.rows)
        self.reasons += other.reasons

    @property
    def tally(self) -> Tally:
        tally = Tally()
        for file, outcome, rows in self.counts:
            tally[file, outcome] += rows
        return tally


class NewLabels(BaseModel):
    every: dict[str, list[str]]
    new: dict[str, list[str]]


@dataclass
class Job:
    project: Project
    plan: Plan
    work: Work
    progress: Progress = lambda *_: None
    spread: Spread | None = None
    unread: list[str] = field(default_factory=list)
    """The sources that this process has yet to extract. Starting again without a file spares the others."""

    def each(self, task: Callable[["Job", Any], T], items: Sequence[Any]) -> list[T]:
        """Does the task for each item: on other machines, if the job has any."""
        if not self.spread:
            return [task(self, item) for item in items]
        return self.spread(partial(task, Job(self.project.pinned(), self.plan, self.work)), items)

    @property
    def warehouse(self) -> Warehouse:
        return self.project.warehouse

    @cached_property
    def star(self) -> Star:
        return Star(self.warehouse)

    @property
    def sources(self) -> list[str]:
        """Those with something to read."""
        return [name for name in self.warehouse.sources if self.plan.of(name)]

    def extracted(self, source: str) -> Extracted:
        return self.work.recall(f"{source}.extracted", Extracted) if self.plan.of(source) else Extracted()

    def gathered(self, source: str, name: str) -> pa.Table:
        """One of the tables that extraction left."""
        return pa.concat_tables(map(self.work.read, self.extracted(source).tables[name]))

    def discard(self, source: str, parts: list[str]) -> None:
        """Frees spent parts. If the load starts again, it reads their source again."""
        self.unread = list(dict.fromkeys([*self.unread, source]))
        self.work.discard(parts)

    def built(self, table: str) -> Built:
        return self.work.recall(f"{table}.built", Built)

    def labels(self, source: str) -> NewLabels:
        return self.work.recall(f"{source}.labels", NewLabels)


def refuse(causes: Iterable[tuple[str, str]]) -> None:
    if found := dict(causes):
        raise RefusedFilesError(found)
