"""`--engine spark` on this machine's cores against the default engine: python benchmarks/on_spark.py"""

import typer
from harness import bench, run

FILE_ROWS = 500_000
CASES = [(0, 0), (2, 0), (6, 0), (2, 5), (2, 10), (2, 20)]
"""Millions of rows, and the microseconds of plain Python that the transform spends on each."""
SLOW_TRANSFORM = """
import time

quick = price_lines


def price_lines(lines):
    end = time.thread_time() + len(lines) * {microseconds} / 1e6
    while time.thread_time() < end:
        sum(range(1000))
    return quick(lines)
"""


def main() -> None:
    print("| Rows | Plain Python for each row | Default engine | Spark |\n|---|---|---|---|")
    with bench() as place:
        first = place.exports("first", 100)
        files = [
            place.exports(f"part_{n}", FILE_ROWS, first_order=(n + 1) * 10**6) / "sales.csv"
            for n in range(max(CASES)[0] * 10**6 // FILE_ROWS)
        ]
        for millions, microseconds in CASES:
            project = place.project(first)
            for n, file in enumerate(files[: millions * 10**6 // FILE_ROWS]):
                (project / f"storage/raw/sales_{n:03}.csv").symlink_to(file)
            with (project / "config/transforms.py").open("a") as transforms:
                transforms.write(SLOW_TRANSFORM.format(microseconds=microseconds))
            times = []
            for engine in ("pandas", "spark"):
                url = place.database()
                place.settle()
                times.append(run(project, url, "run", "--engine", engine).seconds)
                place.drop(url)
            rows = millions * 10**6 + 100
            print(f"| {rows:,} | {microseconds} µs | {times[0]:.1f} s | {times[1]:.1f} s |", flush=True)


if __name__ == "__main__":
    typer.run(main)
