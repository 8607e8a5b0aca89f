"""Builds the same star from the same files with Starload and its peers, in one run. `make bench` runs it."""

import os
import shutil
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from harness import CHECKOUT, Bench, Timing, bench, medians, peers_python, query, run, timed

PEERS = {
    "dlt + dbt": "with_dlt_dbt",
    "DuckDB": "with_duckdb",
    "pygrametl": "with_pygrametl",
    "COPY": "bare_copy",
}
TOTALS = """
select count(*), sum(total_amount), sum(quantity), (select sum(revenue) from sales_by_category_month),
    (select (sum(revenue), sum(orders))::text from sales_by_store), (select sum(revenue) from sales_by_day),
    (select (sum(revenue), sum(orders))::text from sales_by_customer), (select sum(orders) from sales_by_day_of_week)
from fact_sales
"""


class Contender:
    """Keeps the outcome of its first load, and starts each later scenario from a copy of it."""

    def __init__(self, place: Bench, name: str, base: Path) -> None:
        self.place, self.name, self.base = place, name, base
        self.loaded: str | None = None
        self.totals: object = None
        self.state = place.folder / f"state of {name}"

    def load(self, exports: Path) -> Timing:
        is_first = exports == self.base
        url = self.place.database(like=None if is_first else self.loaded)
        timing = (
            self._starload(exports, url) if self.name == "Starload" else self._peer(exports, url, is_first)
        )
        self.totals = None if self.name == "COPY" else query(url, TOTALS)
        if is_first and not self.loaded:
            query(url, "vacuum analyze")
            self.loaded = url
        else:
            self.place.drop(url)
        return timing

    def _starload(self, exports: Path, url: str) -> Timing:
        project = self.place.project(self.base)
        if exports != self.base:
            (project / "storage/raw/sales_later.csv").symlink_to(exports / "sales.csv")
        self.place.settle()
        return run(project, url)

    def _peer(self, exports: Path, url: str, is_first: bool) -> Timing:
        # Always under one name, since dbt parses its project afresh when its connection changes.
        address, admin = urlsplit(url), urlsplit(url)._replace(path="/postgres").geturl()
        query(admin, f"alter database {address.path[1:]} rename to peer")
        state = self.place.folder / "state"
        if not is_first and self.state.exists():
            shutil.copytree(self.state, state)
        self.place.settle()
        script = CHECKOUT / f"benchmarks/peers/{PEERS[self.name]}.py"
        timing = timed([peers_python(), script, exports, state], address._replace(path="/peer").geturl())
        query(admin, f"alter database peer rename to {address.path[1:]}")
        if state.exists():
            shutil.rmtree(state) if self.state.exists() else state.rename(self.state)
        return timing


def scenarios(place: Bench, rows: int) -> dict[str, Path]:
    exports = partial(place.exports, bad_rate=0)  # The peers would stop at a bad row.
    base = exports("base", rows, start="2020-01-01", end="2022-12-31")
    day = exports("day", rows // 100, start="2023-01-01", end="2023-01-01", first_order=10_000_000)
    more = exports("more", rows, start="2023-01-01", end="2025-12-31", first_order=10_000_000)
    for file in (file for folder in (day, more) for file in folder.iterdir() if file.stem != "sales"):
        file.unlink()
    changed = place.folder / "changed"
    changed.mkdir()
    with (base / "sales.csv").open() as lines, (changed / "sales.csv").open("w") as out:
        for number, line in enumerate(lines, 1):
            start, price, discount = line.rsplit(",", 2)
            out.write(line if number % 100 else f"{start},{Decimal(price) + 1},{discount}")
    return {"First load": base, "A day on top": day, "As many again": more, "Again, 1% changed": changed}


def main(
    rows: int = 2_000_000,
    repeats: int = 3,
    peer: Annotated[list[str] | None, typer.Option(help="Only these peers.")] = None,
    first_only: Annotated[bool, typer.Option(help="Only the first load, as for more repeats.")] = False,
) -> None:
    with bench() as place:
        todo = scenarios(place, rows)
        contenders = [Contender(place, name, todo["First load"]) for name in ["Starload", *(peer or PEERS)]]
        print(f"{rows:,} rows, {os.cpu_count()} cores, median of {repeats}; seconds (times Starload's)\n")
        print(
            f"| | {' | '.join(c.name for c in contenders)} | Starload's memory |\n|{'---|' * (len(contenders) + 2)}"
        )
        for title, exports in list(todo.items())[: 1 if first_only else None]:
            times = medians({c.name: partial(c.load, exports) for c in contenders}, repeats)
            if len({repr(c.totals) for c in contenders if c.totals}) != 1:
                sys.exit(f"{title}: the totals differ: { {c.name: c.totals for c in contenders} }")
            ours = times.pop("Starload")
            theirs = (f"{t.seconds:.1f} ({t.seconds / ours.seconds:.2f}x)" for t in times.values())
            print(
                f"| {title} | {ours.seconds:.1f} | {' | '.join(theirs)} | {ours.mebibytes:.0f} MiB |",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
