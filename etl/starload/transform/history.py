"""Slots changes into members' timelines.

A *point* says that a member has certain attributes from the day `at` on. Attributes are whole numbers
that stand for values, or NaN where a file doesn't say. A version is a run of points that agree.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from starload.transform.frames import Mask

FIRST_DAY, LAST_DAY = 19000101, 99991231
STORED = -1
"""The `row` of a point that comes from the warehouse, not from a file."""
NULL = 0
"""The number that stands for no value."""


def in_force(versions: pd.DataFrame, asked: pd.DataFrame) -> pd.DataFrame:
    """For each member and day `at` that is asked, the version in force then; `start` is its first day."""
    if asked.empty:
        return versions[:0].assign(start=0)
    found = pd.merge_asof(
        asked[["member", "at"]].astype("int64").rename_axis("asked").reset_index().sort_values("at"),
        versions.assign(start=versions["at"]).sort_values("at"),
        on="at",
        by="member",
    )
    return found.set_index("asked").dropna(subset="start")


def stored_points(versions: pd.DataFrame, dated: pd.DataFrame) -> pd.DataFrame:
    """The versions' starts, and the dated changes that restated a version and so began none."""
    if dated.empty:
        return versions
    restated = in_force(versions, dated)
    # A first version that came with a date covers earlier time only while nothing earlier is known.
    has_date = versions.member.isin(restated.member[restated.start == FIRST_DAY])
    return pd.concat([versions[~(has_date & (versions["at"] == FIRST_DAY))], restated.drop(columns="start")])


def carry_forward(
    parts: list[pd.DataFrame], own: list[str], names: list[str]
) -> tuple[pd.DataFrame, pd.Index]:
    """Puts points in order and completes them. Also gives the rows that changed something."""
    points = pd.concat([part.filter([*own, *names]) for part in parts])
    points = points.sort_values(["member", "at", "row"], kind="stable", ignore_index=True)
    if names and points[names].isna().any(axis=None):
        points[names] = points.groupby("member")[names].ffill()
        points[names] = points.groupby("member")[names].bfill().fillna(NULL)
    changes = points.row[_breaks(points, ["member", *names]) & (points.row != STORED)]
    return points, pd.Index(changes if names else [], dtype="int64")


def versions_of(points: pd.DataFrame, names: list[str], before: pd.DataFrame, next_key: int) -> pd.DataFrame:
    """The versions that ordered points make. Each keeps a key of the versions `before` where it can."""
    points = points.drop_duplicates(["member", "at"], keep="last")
    starts = _breaks(points, ["member", *names])
    versions = points[starts].reset_index(drop=True)
    versions.loc[_breaks(versions, ["member"]), "at"] = FIRST_DAY
    versions["until"] = versions.groupby("member")["at"].shift(-1, fill_value=LAST_DAY)

    survivors = pd.DataFrame({"version": np.cumsum(starts) - 1, "key": points.key.to_numpy()}).dropna()
    replaced = before[~before.key.isin(survivors.key)]
    successors = in_force(versions[["member", "at"]].assign(version=versions.index), replaced)
    claims = pd.concat([survivors, successors[["version"]].assign(key=replaced.key)]).astype("int64")
    claims = claims.drop_duplicates("key").drop_duplicates("version")
    versions["key"] = claims.set_index("version").key
    new = versions.key.isna()
    versions.loc[new, "key"] = np.arange(next_key, next_key + new.sum())
    return versions.astype({"key": "int64"})


def moves(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """The spans of days that have passed from one key to another."""
    span = ["key", "at", "until"]
    altered = before[["member", *span]].merge(after[span], how="left_anti", on=span)
    pairs = altered.merge(after[["member", *span]], on="member", suffixes=("_old", ""))
    found = pd.DataFrame(
        {
            "old_key": pairs.key_old,
            "new_key": pairs.key,
            "first_day": np.maximum(pairs.at_old, pairs["at"]),
            "end_day": np.minimum(pairs.until_old, pairs.until),
        }
    )
    return found[(found.old_key != found.new_key) & (found.first_day < found.end_day)].astype("int32")


def _breaks(points: pd.DataFrame, names: Sequence[str]) -> Mask:
    """True for each point that differs from the one above it."""
    return cast(Mask, points[list(names)].ne(points[list(names)].shift()).any(axis=1).to_numpy())
