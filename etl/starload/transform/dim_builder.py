"""Works out what a load's rows make of a dimension: new members, overwritten attributes, new versions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from starload.transform import history
from starload.transform.frames import Mask, day_key, days_of, differ, keep, mask, numbers, pick, schema_of
from starload.transform.history import FIRST_DAY, LAST_DAY, NULL, STORED
from starload.transform.statements import Statements


@dataclass(frozen=True)
class BuiltDimension:
    members: pa.Table
    """All versions of the touched members, as they will be."""
    changes: dict[str, pa.Table]
    is_new: Mask
    """For each row: it brought a new member."""
    is_change: Mask


class DimensionBuilder:
    def __init__(self, said: Statements) -> None:
        self.said, self.dimension, self.rows = said, said.dimension, said.rows
        self.has_past = self.rows.member.isin(said.real.member)
        unknown = said.members[~said.members.isin(said.real.member) & ~said.members.isin(self.rows.member)]
        blanks = dict.fromkeys(self.dimension.described_by, float(NULL))
        self.inferred = pd.DataFrame({"member": unknown.unique()}).assign(
            at=FIRST_DAY, row=STORED, key=np.nan, **blanks
        )
        """A point without attributes for each member that only facts have named."""

    def build(self, listed: pa.ChunkedArray | None) -> BuiltDimension:
        """`listed` are the ids in a full snapshot; members that aren't among them retire."""
        rows, state = self.rows, self._state(listed)
        current, overwrote = self._overwrite()
        versions, versioned = self._version()
        returns = rows.member.map(state.was_retired & ~state.is_retired).astype(bool)
        writes = rows.row.isin(overwrote.union(versioned)) | (rows.is_first & (returns | ~self.has_past))
        files = pd.concat([self.said.of_member("changed_by_file"), rows[writes].set_index("member").file])
        state["changed_by_file"] = files.astype(float).groupby(level=0).max()
        members = self._decode(versions.join(current, on="member").join(state, on="member"))
        is_new = (rows.is_first & ~rows.member.isin(self.said.stored.member)).to_numpy()
        return BuiltDimension(members, self._changes(members, versions), is_new, writes.to_numpy() & ~is_new)

    def _overwrite(self) -> tuple[pd.DataFrame, pd.Index]:
        names = self.dimension.overwritten
        points = [self.said.real.drop_duplicates("member").assign(at=0), self.inferred, self.rows]
        ordered, changed = history.carry_forward(points, ["member", "at", "row"], names)
        return ordered.drop_duplicates("member", keep="last").set_index("member")[names], changed

    def _version(self) -> tuple[pd.DataFrame, pd.Index]:
        said, names, rows = self.said, self.dimension.history, self.rows.copy(deep=False)
        snapshots = np.array([day_key(day) for day in said.known.snapshots], "int64")
        restating = rows[~rows.dated & self.has_past]
        # A snapshot from the past holds only until the next later one, which restores what it found.
        late = restating[~restating.again & (restating.as_of < snapshots.max(initial=0))]
        ends = snapshots[snapshots.searchsorted(late.as_of, "right")]
        restored = history.in_force(said.real, late.assign(at=ends))
        # The earliest snapshot of a member covers all earlier time, unless a dated change comes before it.
        found = history.in_force(said.points, late[late.as_of < snapshots.min(initial=LAST_DAY)])
        rows.loc[found.index[found.start == FIRST_DAY], "at"] = FIRST_DAY
        rows.loc[~rows.dated & ~self.has_past & rows.is_first, "at"] = FIRST_DAY
        # A file that is read again amends the version of its day and begins no other.
        amended = history.in_force(said.points, restating[restating.again])
        rows.loc[amended.index, "at"] = amended.start.astype("int64")

        points = [said.points, restored, self.inferred, rows]
        ordered, changed = history.carry_forward(points, ["member", "at", "row", "key"], names)
        return history.versions_of(ordered, names, said.stored, said.known.next_key), changed

    def _state(self, listed: pa.ChunkedArray | None) -> pd.DataFrame:
        """By member: its flags, and the position in `every` of its id, as its own source first spelled it."""
        said = self.said
        spelled = pd.concat([said.real.member, self.rows.member, said.members]).drop_duplicates()
        state = pd.DataFrame({"spelling": spelled.index}, index=spelled.to_numpy())
        state["member_key"] = said.of_member(self.dimension.member_column)
        state["is_inferred"] = state.index.isin(self.inferred.member)
        state["is_erased"] = state.index.isin(said.erased)
        retired = said.stored.member[mask(said.known.versions["is_retired"])]
        state["is_retired"] = state["was_retired"] = state.index.isin(retired)
        if listed is not None:
            ids = said.every["match_id"].take(state.spelling.to_numpy())
            state["is_retired"] = ~mask(pc.or_(pc.is_in(ids, listed), pc.equal(ids, ""))) & ~state.is_inferred
        return state

    def _decode(self, versions: pd.DataFrame) -> pa.Table:
        said, dimension = self.said, self.dimension
        spelled = said.every.select(["match_id", *dimension.id]).take(versions.spelling.to_numpy("int64"))
        columns = {name: versions[name] for name in dimension.bookkeeping if name in versions}
        columns |= {dimension.key_column: versions.key} | {
            name: spelled[name] for name in spelled.column_names
        }
        columns |= {
            name: values.take(versions[name].to_numpy("int64")) for name, values in said.values.items()
        }
        if dimension.history:
            first_keys = versions.groupby("member").key.transform("first")
            columns["member_key"] = versions.member_key.fillna(first_keys)
            columns["valid_from"] = days_of(pa.array(versions["at"], pa.int64()))
            columns["valid_to"] = days_of(pa.array(versions.until, pa.int64()))
            columns["is_current"] = (versions.until == LAST_DAY) & ~versions.is_retired
        return pa.table(columns).select(list(dimension.stored)).cast(schema_of(dimension.stored))

    def _changes(self, members: pa.Table, versions: pd.DataFrame) -> dict[str, pa.Table]:
        key, stored = self.dimension.key_column, self.said.known.versions
        at = numbers(pc.index_in(members[key], stored[key]))
        is_inferred, old = mask(members["is_inferred"]), np.flatnonzero(at >= 0)
        kept = members.take(old)
        changes = {
            "inserts": keep(members, (at < 0) & ~is_inferred),
            "inferred": members.filter((at < 0) & is_inferred),
            "updates": kept.filter(differ(kept, pick(stored, at[old]), members.column_names)),
        }
        if self.dimension.history:
            member_keys = pd.Series(numbers(members["member_key"])).groupby(versions.member).first()
            dated = self.rows[self.rows.dated].drop_duplicates(["member", "at"])
            days = {"member_key": dated.member.map(member_keys), "date_key": dated["at"]}
            changes["dated"] = pa.table({name: pa.array(days[name].astype("int32")) for name in days})
            changes["deletes"] = stored.filter(~mask(pc.is_in(stored[key], members[key]))).select([key])
            moves = history.moves(self.said.stored, versions)
            changes["moves"] = pa.Table.from_pandas(moves, preserve_index=False)
        return changes
