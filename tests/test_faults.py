"""Whatever befalls a load, it leaves all or nothing, and the next run finishes the job.

STARLOAD_TEST_KILLS and STARLOAD_TEST_MUTATIONS set how many random trials run.
"""

import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import starload
from shop import Shop, execute, run_when_started
from starload import server
from starload.errors import StarloadError, TransientError
from starload.load.database import connect
from starload.model.delivery import OUTCOMES
from starload.stages import publishing

KILLS = int(os.environ.get("STARLOAD_TEST_KILLS", "12"))
MUTATIONS = int(os.environ.get("STARLOAD_TEST_MUTATIONS", "40"))


def stocked(shop):
    """Loads once, and lays out a second load that changes a bit of everything."""
    shop.write("products.csv", "product_id,category,valid_from\nTEA,Drinks,2025-01-01\nJAM,Pantry,2025-01-01")
    shop.run("\n".join(f"{n},1,2025-05-{n % 28 + 1:02},TEA,ANN,N1,1,3.00,0" for n in range(500)))
    shop.write("products.csv", "product_id,category,valid_from\nTEA,Garden,2025-05-10")
    rows = [f"{n},1,2025-05-{n % 28 + 1:02},TEA,C{n % 7},N1,2,3.00,0" for n in range(400, 2000)]
    shop.sales("\n".join([*rows, "X,1,never,TEA,ANN,N1,1,1,0"]))
    return shop


def assert_the_next_run_finishes(shop, before):
    assert shop.published() == before
    assert shop.run().status == "loaded"
    assert shop.revenue == 400 * 3 + 1600 * 6
    assert all(check.passed for check in starload.check(shop.root))


def test_a_kill_at_any_moment(shop, postgres_url):
    name = urlsplit(shop.url).path[1:]
    before = stocked(shop).published()
    execute(postgres_url, f"create database {name}_start template {name}")
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["starload.pipeline", "starload.stages.running"])

    def trial(delay):
        process = processes.Process(target=run_when_started, args=(shop.root, started := processes.Event()))
        process.start()
        started.wait()
        start = time.monotonic()
        process.join(delay)
        process.kill()
        process.join()
        return time.monotonic() - start

    duration, after = trial(None), shop.published()
    moments, states = random.Random(5), Counter()
    for _ in range(KILLS):
        execute(postgres_url, f"drop database {name} with (force)")
        execute(postgres_url, f"create database {name} template {name}_start")
        trial(moments.uniform(0, duration * 1.1))
        # A commit that was already on its way lands whole; the turn is free once it has.
        shop.rows("select pg_advisory_xact_lock(x'535441524C4F4144'::bigint)")
        state = shop.published()
        states["nothing" if state == before else "all" if state == after else "torn"] += 1
        shop.run()
        assert shop.published() == after
    execute(postgres_url, f"drop database {name}_start")
    print(dict(states))
    assert before != after
    assert states["torn"] == 0
    assert states["nothing"] > 0


def run_with(shop, fault):
    """The fault strikes when all is merged and nothing is committed."""

    def checks(db, *rest, real=publishing.run_checks, **named):
        fault(db.verbatim("select pg_backend_pid()").scalar())
        return real(db, *rest, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publishing, "run_checks", checks)
        with pytest.raises(TransientError):
            shop.run()


def test_a_dropped_connection(shop):
    before = stocked(shop).published()
    run_with(shop, lambda backend: shop.rows(f"select pg_terminate_backend({backend}, 5000)"))
    assert shop.value("select status from starload.loads where load_id = 2") == "failed"
    assert_the_next_run_finishes(shop, before)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("select 1 / 0", "division by zero"), ("select pg_terminate_backend(pg_backend_pid())", "terminat")],
)
def test_an_error_that_another_thread_met_first_is_the_one_shown(database_url, statement, cause):
    def share():
        with connect(database_url) as db, ThreadPoolExecutor() as pool:
            assert pool.submit(db.verbatim, statement).exception()
            db.verbatim("select 1")

    with pytest.raises(StarloadError, match=cause):
        share()


def test_postgres_stopped_hard(tmp_path):
    root = starload.init(tmp_path / "shop")
    shop = Shop.retail(tmp_path / "own", server.start(root))
    before = stocked(shop).published()

    def stop_hard(backend):
        postmaster = int((server.data_folder(root) / "postmaster.pid").read_text().split()[0])
        os.kill(
            postmaster, signal.SIGQUIT
        )  # An immediate shutdown: no checkpoint, and recovery at the next start.
        while (server.data_folder(root) / "postmaster.pid").exists():
            time.sleep(0.05)

    run_with(shop, stop_hard)
    assert_the_next_run_finishes(Shop(shop.root, server.start(root)), before)
    server.stop(root)


def test_no_room_for_the_work_files(shop):
    before = stocked(shop).published()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))  # noqa: E731
    script = [sys.executable, shop.root / "main.py"]
    done = subprocess.run(script, preexec_fn=limit, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert_the_next_run_finishes(shop, before)


def test_postgres_reports_a_full_disk(shop):
    before = stocked(shop).published()
    shop.rows("""
        create function fill() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
        create trigger fill before insert on fact_sales for each row when (new.order_id = '1500')
        execute function fill()""")
    with pytest.raises(TransientError, match="disk_full"):
        shop.run()
    shop.rows("drop trigger fill on fact_sales")
    assert_the_next_run_finishes(shop, before)


def test_three_first_runs_at_once(shop):
    shop.sales("\n".join(f"{n},1,2025-05-05,TEA,ANN,N1,1,3.00,0" for n in range(2000)))
    runs = [
        subprocess.Popen([sys.executable, shop.root / "main.py"], stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    said = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert sum("Nothing new" in text for text in said) == 2
    assert (shop.revenue, shop.value("select count(*) from starload.loads")) == (6000, 1)


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 3, 20])):
        at = chance.randrange(len(data) + 1) if chance.random() < 0.8 else chance.randrange(100)
        noise = chance.choice([b'"', b",", b"\n", b"\r", b"\0", b"-", b"9" * 30, b"e9", b"\\", b";", b""])
        data[at : at + chance.choice([0, 1, 1, 40])] = noise if chance.random() < 0.7 else chance.randbytes(1)
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


def test_mutated_bytes_load_with_their_counts_or_are_refused(shop):
    raw, chance, ends = Path(__file__).parents[1] / "storage/raw", random.Random(11), Counter()
    files = {
        f"{n}.csv": (raw / f"{n}.csv").read_bytes() for n in ("sales", "products", "customers", "stores")
    }
    files = {name: b"".join(data.splitlines(keepends=True)[:150]) for name, data in files.items()}
    for name, data in files.items():
        (shop.root / "storage/raw" / name).write_bytes(data)
    shop.run()
    for _ in range(MUTATIONS):
        name = chance.choice([*files, "sales.csv", "sales.csv"])
        (shop.root / "storage/raw" / name).write_bytes(mutated(files[name], chance))
        outcome = shop.cli("run", "--json")
        ends[outcome.json["status"]] += 1
        for counts in outcome.json["sources"].values():
            assert counts["read"] == sum(counts[outcome] for outcome in OUTCOMES)
        if outcome.exit_code:
            assert outcome.json["error"].startswith(f"storage/raw/{name}: ")
            (shop.root / "storage/raw" / name).unlink()
    print(dict(ends))
    assert ends["loaded"]
    assert ends["failed"]
    assert all(check.passed for check in starload.check(shop.root))
