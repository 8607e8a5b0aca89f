"""Works out what a bucket of rows makes of a fact: which are new, which correct, which conflict.

A bucket holds all the incoming rows of its keys, and comes with all the stored rows of those keys.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from starload.model.delivery import Delivery, Tally
from starload.model.fact import Fact
from starload.model.summary import Summary
from starload.transform import conflicts
from starload.transform.amending import completed, from_files, loaded_before, only_filling
from starload.transform.clean import apply_transform
from starload.transform.frames import (
    Mask,
    among,
    dense,
    differ,
    distinct,
    is_good,
    keep,
    mask,
    numbers,
    pick,
    put,
    ranks,
    rejecting,
    schema_of,
    tally,
)
from starload.transform.identity import reject_keys
from starload.transform.members import Members
from starload.transform.rejects import account_for, is_misshapen, mentions, places, subjects_of
from starload.transform.summaries import combined, contributions
from starload.transform.together import kept_together, swayed


@dataclass(frozen=True)
class Rules:
    """What is the same for all buckets of one fact in one load."""

    fact: Fact
    summaries: list[Summary]
    members: dict[str, Members]
    inferred: dict[str, pa.ChunkedArray]
    """By dimension, the keys on offer for unknown ids. Only those that a row uses are stored."""
    deliveries: list[Delivery]
    open_rejects: pa.Table
    transform: Callable[[pd.DataFrame], pd.DataFrame] | None
    overwrite: bool


@dataclass
class BuiltBucket:
    changes: dict[str, pa.Table]
    totals: dict[str, pa.Table]
    """By summary, what to add to it."""
    counts: Tally = field(default_factory=Tally)


class FactBuilder:
    """`pool` holds every state that a row has had here; `current` finds each identity's latest in it."""

    def __init__(
        self, rules: Rules, rows: pa.Table, stored: pa.Table, former: pa.Table, first_id: int
    ) -> None:
        self.rules, self.fact, self.next_id = rules, rules.fact, first_id
        self.rows, self.stored, self.former = _numbered(self.fact, rows, stored, former)
        self.old_former, self.pool = len(former), self.stored
        self.current = np.full(len(rows) + len(stored) + len(former), -1)
        self.current[numbers(self.stored["_identity"])] = np.arange(len(stored))
        self.counts = Tally()
        self.bad = [self.rows.filter(~is_good(self.rows))]
        self.written: list[pa.Table] = []
        self.seen: list[pa.Table] = []
        self.confirmed = [stored.select([self.fact.id])[:0]]

    def build(self) -> BuiltBucket:
        good = keep(self.rows, is_good(self.rows))
        files = pd.Series(numbers(good["_file"]))
        # A key's rows apply file by file; different keys needn't wait for each other.
        rounds = files.groupby(numbers(good["_group"])).rank(method="dense") if files.nunique() > 1 else files
        for number in sorted(rounds.unique()):
            self._apply(keep(good, (rounds == number).to_numpy()))
        bad = pa.concat_tables([part.select(self.rows.column_names) for part in self.bad])
        self.counts += tally(bad, rejected=np.ones(len(bad), bool))
        written = pa.concat_tables(
            [bad.slice(0, 0), *(part.select(bad.column_names) for part in self.written)]
        )
        changes = account_for(
            self._described(bad), written, self.rules.open_rejects, partial(reject_keys, self.fact)
        )
        return BuiltBucket(changes | self._changes() | self._coverage(good, bad), self._totals(), self.counts)

    def _apply(self, rows: pa.Table) -> None:
        fact, deliveries = self.fact, self.rules.deliveries
        if len(self.pool) and any(fact.feed.columns.keys() - d.present for d in deliveries):
            rows = completed(fact, rows, self._prior(rows), deliveries)
        rows, sway = self._transformed(rows)
        prior, again = self._prior(rows), loaded_before(rows, deliveries, self.rules.open_rejects)
        exists, prior_files = mask(prior[fact.id].is_valid()), numbers(prior["source_file_id"])
        # An old file that is read again has no say over what later files changed or removed.
        overtaken = again & (prior_files > numbers(rows["_file"]))
        rows = only_filling(fact, rows, prior, deliveries, overtaken)
        removed = ~exists & np.isin(numbers(rows["_identity"]), numbers(self.former["_identity"]))
        changes = ~exists | differ(rows, prior, fact.compared) if exists.any() else ~exists
        changes &= ~(again & removed)
        moved, unsure = self._moved_up(rows, changes)
        changes &= ~moved
        if fact.conflicts == "reject" and not self.rules.overwrite:
            is_own = again & (prior_files == numbers(rows["source_file_id"]))
            rows = rejecting(self._with_conflicts(rows, prior, changes & ~is_own), unsure, conflicts.MOVED_UP)
        if sway:
            replaces = fact.feed.replaces and self.rules.deliveries[0].kind != "replay"
            stored = self.pool.select(["_group", "_identity", *fact.markers]).filter(self._is_current())
            stored = stored[:0] if replaces or self.rules.overwrite else stored
            rows = kept_together(fact, rows, [self.bad[0], rows.filter(~is_good(rows))], stored, sway)
        good = is_good(rows)
        new, corrects = good & changes & ~exists, good & changes & exists
        self.counts += tally(rows, inserted=new, updated=corrects, unchanged=good & ~changes)

        ids = numbers(prior[fact.id]).copy()
        ids[new] = dense(numbers(rows["_identity"])[new]).astype(np.int64) + self.next_id
        self.next_id += int(new.sum())
        rows = put(rows, **{fact.id: ids})
        self.bad.append(rows.filter(~good))
        self.seen.append(keep(rows.select([fact.id, "source_file_id"]), good))
        if any(link.uses for link in fact.linked):
            self.confirmed.append(
                prior.select([fact.id]).filter(good & exists & ~(changes | overtaken | moved))
            )
        self._remember(prior.filter(corrects & ~again))
        self._write(keep(rows, new | corrects))

    def _prior(self, rows: pa.Table) -> pa.Table:
        """For each row, the current one with its identity, or nulls."""
        return pick(self.pool, self.current[numbers(rows["_identity"])])

    def _moved_up(self, rows: pa.Table, changes: Mask) -> tuple[Mask, Mask]:
        """A replayed row keeps its turn, and a file that replaces leaves no stored line over."""
        fact, none = self.fact, np.zeros(len(rows), bool)
        if "line_turn" not in fact.markers or fact.feed.replaces or self.rules.deliveries[0].kind == "replay":
            return none, none
        if not (later := mask(pc.greater(self.pool["line_turn"], 1))).any() or not changes.any():
            return none, none
        groups = numbers(self.pool["_group"])
        stored = self.pool.filter(self._is_current() & np.isin(groups, groups[later]))
        bad = self.bad[0].filter(among(self.bad[0], [rows], ["_file", "_group"]))
        return conflicts.moved_up(fact, rows, bad, stored, changes & is_good(rows))

    def _described(self, bad: pa.Table) -> pa.Table:
        """A row holds only ids, unless it has personal columns or some of its cells are unknown."""
        every = subjects_of(self.fact)
        drawn = [(d, by) for d, by in every if any(name in self.fact.feed.columns for name in d.personal)]
        unknown = from_files(bad, (d for d in self.rules.deliveries if d.ignored)) | is_misshapen(bad)
        return put(bad, _describes=pc.if_else(unknown, mentions(bad, every), mentions(bad, drawn)))

    def _transformed(self, rows: pa.Table) -> tuple[pa.Table, Callable[[Mask], Mask] | None]:
        """The rows that the transform keeps, and a way to ask which of them depend on their neighbours."""
        fact, transform = self.fact, self.rules.transform
        if not transform:
            return rows, None
        given = rows.select([*fact.feed.all_columns, "_reason"])
        for link in (link for link in fact.linked if link.uses):
            given = put(
                given, **self.rules.members[link.dimension.name].attributes(rows[link.column], link.uses)
            )
        # A row's identity is settled before the transform, which therefore can't change it.
        columns = {name: column for name, column in fact.values.items() if name not in fact.identity}
        result = apply_transform(transform, given.to_pandas(types_mapper=pd.ArrowDtype), columns)
        kept = np.isin(np.arange(len(rows)), result.index)
        self.counts += tally(rows, filtered=~kept)
        result = result.sort_index()
        rows = put(keep(rows, kept), **{name: pa.array(result[name]) for name in [*columns, "_reason"]})
        return rows, lambda some: swayed(transform, keep(given, kept).filter(some), columns)

    def _with_conflicts(self, rows: pa.Table, prior: pa.Table, changes: Mask) -> pa.Table:
        fact, deliveries = self.fact, self.rules.deliveries
        corrects = changes & mask(prior[fact.id].is_valid())
        if fact.date and corrects.any():
            rows = rejecting(rows, corrects & differ(rows, prior, ["date_key"]), conflicts.OTHER_DATE)
        for reason, found in {
            conflicts.BROUGHT_BACK: conflicts.brings_back(fact, rows, self.former),
            conflicts.OTHER_NUMBERING: conflicts.mixes_numbering(fact, rows, self.pool),
            conflicts.REPLACED: ~corrects & conflicts.may_be_replaced(fact, rows, self.pool, deliveries),
            conflicts.OVERTAKEN: corrects & (numbers(prior["source_file_id"]) >= numbers(rows["_file"])),
        }.items():
            rows = rejecting(rows, changes & found, reason)
        return rows

    def _remember(self, replaced: pa.Table) -> None:
        if self.fact.conflicts == "reject":
            replaced = put(replaced, declared=pa.repeat(conflicts.declared_columns(self.fact), len(replaced)))
            self.former = pa.concat_tables([self.former, replaced.select(self.former.column_names)])

    def _write(self, rows: pa.Table) -> None:
        self.current[numbers(rows["_identity"])] = len(self.pool) + np.arange(len(rows))
        self.pool = pa.concat_tables([self.pool, rows.select(self.pool.column_names).cast(self.pool.schema)])
        self.written.append(rows)

    def _is_current(self) -> Mask:
        return np.asarray(self.current[numbers(self.pool["_identity"])] == np.arange(len(self.pool)))

    def _changes(self) -> dict[str, pa.Table]:
        fact = self.fact
        written, was_stored = self.current - len(self.stored), np.zeros(len(self.current), bool)
        was_stored[numbers(self.stored["_identity"])] = True
        final = self.pool.slice(len(self.stored)).select(list(fact.stored))
        changes = {
            "inserts": pc.take(final, written[(written >= 0) & ~was_stored], boundscheck=False),
            "updates": final.take(written[(written >= 0) & was_stored]),
            "former": self.former.slice(self.old_former).drop_columns(["_group", "_identity"]),
            "confirmed": pa.concat_tables(self.confirmed),
            "builds_on": pa.table({"file_id": pc.unique(self.stored["source_file_id"])}),
        }
        for link in fact.linked:
            used = self.pool[link.column].slice(len(self.stored))
            offered = self.rules.inferred[link.dimension.name]
            keys = pc.unique(used.filter(pc.is_in(used, offered))) if len(offered) else used[:0]
            changes[f"used {link.column}"] = pa.table({"key": keys})
        return changes

    def _totals(self) -> dict[str, pa.Table]:
        groups = numbers(self.pool["_group"])
        touched = np.isin(groups, groups[len(self.stored) :], kind="table")
        before, after = touched & (np.arange(len(self.pool)) < len(self.stored)), touched & self._is_current()
        contributed = partial(contributions, self.fact, self.rules.summaries)
        old = contributed(self.pool.filter(before), -1, groups[before])
        new = contributed(keep(self.pool, after), 1, groups[after])
        return {s.name: combined(s, [old[s.name], new[s.name]]) for s in self.rules.summaries} if old else new

    def _coverage(self, good: pa.Table, bad: pa.Table) -> dict[str, pa.Table]:
        """Where a file replaces stored rows: what each file `covers`, and the rows `seen` there."""
        if not self.fact.feed.replaces:
            return {}
        # A row that was rejected vouches for nothing, and content that comes again is no news.
        rejected = mask(pc.is_in(places(good["_file"], good["_line"]), places(bad["_file"], bad["_line"])))
        is_news = from_files(good, (d for d in self.rules.deliveries if d.kind == "new" and not d.is_repeat))
        covering = good.filter(is_news & ~rejected)
        scope = [*self.fact.scope, "source_file_id"]
        # A key with a bad row loses no line: the bad row may be that very line.
        latest = pd.Series(numbers(bad["_file"])).groupby(numbers(bad["_group"])).max()
        spared = latest.reindex(numbers(self.pool["_group"]), fill_value=-1).to_numpy("int32")
        seen = pa.table({self.fact.id: self.pool[self.fact.id], "source_file_id": spared}).filter(spared >= 0)
        return {
            "covers": distinct(covering.select(scope), scope),
            "seen": pa.concat_tables([seen, *self.seen]),
        }


def _numbered(fact: Fact, *tables: pa.Table) -> list[pa.Table]:
    """Numbers the keys (`_group`) and the identities of several tables alike, in the index's order."""
    schema = schema_of({name: fact.working[name] for name in fact.identity})
    every = pa.concat_tables([table.select(fact.identity).cast(schema) for table in tables])
    groups = ranks(every, fact.group)
    rest = [name for name in fact.identity if name not in fact.group]
    identities = ranks(put(every, _group=groups), ["_group", *rest])
    ends = np.cumsum([len(table) for table in tables])[:-1]
    parts = zip(tables, np.split(groups, ends), np.split(identities, ends), strict=True)
    return [put(table, _group=group, _identity=identity) for table, group, identity in parts]
