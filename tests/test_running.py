"""A run as its user sees it: output, exit codes, logs, and what it leaves alone."""

import os
import platform
import pty
import subprocess
import sys
import time
from contextlib import closing, suppress
from urllib.parse import urlsplit

import psycopg2
import pytest

import starload
from shop import Shop, command
from starload.extract import chunks
from starload.load import keys
from starload.stages import buckets, extracting
from starload.transform import dim_shares

SALE = "1,1,2025-05-05,TEA,ANN,N1,2,3.00,0.50"


def imports_of(*arguments):
    script = "import sys\nfrom starload.cli.main import main\ntry: main(sys.argv[1:])\nfinally: print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_help_and_a_run_with_nothing_new_import_nothing_heavy(shop):
    shop.run(SALE)
    assert not imports_of("--help") & {"pandas", "pyarrow", "sqlalchemy"}
    assert not imports_of("run", "--project", shop.root) & {"pandas", "pyarrow", "alembic"}


def test_only_the_command_line_chooses_the_allocator(shop):
    def allocator(call, **settings):
        show = "import pyarrow; print(pyarrow.default_memory_pool().backend_name)"
        script = f"import starload.cli.main\ntry: {call}\nfinally: {show}"
        own = {k: v for k, v in os.environ.items() if not k.startswith(("ARROW_", "MALLOC_"))} | settings
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=shop.root, env=own, capture_output=True, check=True
        )
        return done.stdout.decode().split()[-1]

    shop.sales(SALE)
    usual, run = allocator("pass"), "starload.cli.main.main(['run'])"
    assert allocator(run) == ("system" if platform.libc_ver()[0] == "glibc" else usual)
    assert allocator(run, ARROW_DEFAULT_MEMORY_POOL=usual) == allocator("starload.run()") == usual


def test_json_accounts_for_every_row(shop):
    shop.declare(sources__sales__exclude={"order_id": ["TEST*"]})
    shop.run(f"{SALE}\n2,1,2025-05-05,TEA,ANN,N1,1,3.00,0")
    shop.sales(f"""{SALE}
2,1,2025-05-05,TEA,ANN,N1,5,3.00,0
3,1,2025-05-05,JAM,,S1,1,2.00,
3,1,2025-05-05,jam,,s1,1.0,2,0
TEST1,1,2025-05-05,TEA,ANN,N1,1,3.00,0
4,1,2025-05-05,GHOST,ANN,N1,1,3.00,9""")
    result = shop.cli("run", "--json").json
    assert (result["status"], result["load_id"], result["error"]) == ("loaded", 2, None)
    outcomes = dict.fromkeys(("inserted", "updated", "unchanged", "duplicate", "filtered", "rejected"), 1)
    assert result["sources"]["sales"] == {"read": 6} | outcomes
    assert shop.rows("select file, line, reason, raw from starload.rejects") == [
        ("storage/raw/sales.csv", 7, "discount: larger than its line", "4,1,2025-05-05,GHOST,ANN,N1,1,3.00,9")
    ]
    assert shop.value("select count(*) from dim_product where is_inferred") == 0


def test_an_unchanged_file_is_not_parsed_again_even_if_touched(shop, monkeypatch):
    shop.run(SALE)
    before = shop.published()
    monkeypatch.setattr(extracting, "open_file", None)
    assert shop.run(SALE).status == "unchanged"
    assert shop.published() == before
    assert shop.value("select count(*) from starload.loads") == 1


def test_a_file_rewritten_with_its_old_size_and_time_is_read(shop):
    shop.sales(SALE)
    time.sleep(0.1)
    shop.run()
    path = shop.root / "storage/raw/sales.csv"
    stat = path.stat()
    shop.sales(SALE.replace("3.00", "4.00"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert shop.run().sources["sales"]["updated"] == 1


def test_a_file_that_changes_while_it_is_read_is_not_recorded(shop, monkeypatch):
    def open_and_grow(file, source, real=extracting.open_file):
        if "sales" in file.name:
            shop.sales(f"{SALE}\n2,1,2025-05-05,TEA,ANN,N1,1,3.00,0")
        return real(file, source)

    with monkeypatch.context() as patch:
        patch.setattr(extracting, "open_file", open_and_grow)
        with pytest.raises(starload.StarloadError, match="changed while it was being read"):
            shop.run(SALE)
    assert shop.run().sources["sales"]["inserted"] == 2


def test_a_source_that_never_had_a_file_fails_the_run(shop):
    outcome = shop.cli("run", "--json")
    assert (outcome.exit_code, outcome.json["status"]) == (1, "failed")
    assert "The source sales has never had a file: nothing matches storage/raw/sales*" in outcome.err
    assert shop.value("select count(*) from dim_product") == 0


@pytest.mark.parametrize(
    ("good", "bad", "exit_code"), [(1, 10, 0), (1, 11, 1), (209, 11, 0), (208, 11, 1), (0, 1, 1)]
)
def test_a_file_is_refused_past_five_percent_and_ten_rows(shop, good, bad, exit_code):
    shop.sales(
        "\n".join(f"{n},1,2025-05-05,TEA,ANN,N1,{'x' if n < bad else 1},3,0" for n in range(good + bad))
    )
    outcome = shop.cli("run")
    assert (outcome.exit_code, "--keep-going" in outcome.err) == (exit_code, bool(exit_code))


def test_a_held_back_file_leaves_no_trace_and_is_tried_again(shop):
    shop.sales(SALE, "sales_a.csv")
    shop.sales("2,1,2020-01-01,GHOST,ANN,N1,1,3.00,9", "sales_b.csv")
    outcome = shop.cli("run", "--keep-going")
    assert outcome.exit_code == 3
    assert "sales_b.csv" in outcome.err
    assert shop.rows("select count(*) from dim_date union all select count(*) from dim_product") == [
        (1,),
        (2,),
    ]
    assert shop.cli("run", "--keep-going").exit_code == 1
    shop.sales("2,1,2025-05-01,GHOST,ANN,N1,1,3.00,0", "sales_b.csv")
    assert shop.cli("run").exit_code == 0
    assert shop.value("select count(*) from dim_date") == 5


def test_a_bulk_load_in_many_buckets_equals_a_small_one(tmp_path, shop, monkeypatch):
    sample = Shop(starload.init(tmp_path / "sample", sample=True), shop.url)
    lines = """select order_id, line_number, date_key, product_id, customer_id, store_id, total_amount from fact_sales
        join dim_product using (product_key) join dim_customer using (customer_key) join dim_store using (store_key)
        order by source_line"""
    indexes = "select indexdef from pg_indexes union all select conname from pg_constraint order by 1"
    questions = [
        lines,
        "select * from store_performance",
        "select line from starload.rejects order by 1",
        indexes,
    ]
    sample.run()
    expected = [sample.rows(question) for question in questions]
    sample.rows("drop schema public, starload cascade; create schema public")
    for module, name, value in [
        (keys, "BULK_ROWS", 100),
        (buckets, "BUCKET_ROWS", 5000),
        (buckets, "SLICE_BYTES", 10**5),
        (chunks, "CHUNK_ROWS", 7000),
        (dim_shares, "SHARE_MEMBERS", 700),
    ]:
        monkeypatch.setattr(module, name, value)
    sample.run()
    assert [sample.rows(question) for question in questions] == expected
    orders = sample.rows("select order_id from fact_sales order by ctid")
    assert orders == sorted(orders)


def test_a_dimension_loses_its_index_only_before_there_is_any_fact(shop, monkeypatch):
    dropped, drop = [], keys._drop
    monkeypatch.setattr(keys, "BULK_ROWS", 2)
    monkeypatch.setattr(
        keys, "_drop", lambda db, some: (drop(db, some), dropped.extend(k.name for k in some))
    )
    shop.write("customers.csv", "customer_id")
    shop.run("1,1,2025-05-05,TEA,,N1,2,3.00,0")
    assert shop.value("select count(*) from pg_indexes where indexname like 'dim%match'") == 3
    shop.write("customers.csv", "customer_id\nANN\nBOB")
    shop.run()
    assert [name for name in dropped if name.startswith("dim_")] == ["dim_product_match", "dim_store_match"]


def test_a_daily_load_waits_for_no_reader(shop):
    shop.run(SALE)
    shop.rows(f"alter database {urlsplit(shop.url).path[1:]} set lock_timeout = '2s'")
    everything = "select count(*), sum(total_amount) from fact_sales, dim_product, dim_customer, dim_date"
    with closing(psycopg2.connect(shop.url)) as reader:
        reader.set_session("repeatable read")
        cursor = reader.cursor()
        for view in starload.Project(shop.root).views:
            cursor.execute(f"select * from {view}")
        cursor.execute(everything)
        seen = cursor.fetchall()
        shop.write("products_new.csv", "product_id,category\nTEA,Garden")
        assert (
            shop.run("\n".join(f"{n},1,2025-06-06,TEA,NEW,N1,1,1,0" for n in range(2, 2002))).status
            == "loaded"
        )
        cursor.execute(everything)
        assert cursor.fetchall() == seen


@pytest.mark.parametrize(
    ("url", "exit_code"),
    [
        ("postgresql://me:s3cret@127.0.0.1:1/shop", 1),
        ("postgresql://me:s3cret@s3cret@127.0.0.1:1/shop", 2),
        ("postgresql://me:s3cret/shop", 2),
        ("mysql://me:s3cret@127.0.0.1:1/shop", 2),
        ("postgresql://me:s3cret@{server}/postgres", 1),
    ],
)
def test_a_bad_url_is_an_error_without_its_password(tmp_path, postgres_url, url, exit_code):
    shop = Shop.retail(
        tmp_path / "shop", url.format(server=postgres_url.rpartition("@")[2].partition("/")[0])
    )
    outcome = shop.cli("run", "--json")
    assert outcome.exit_code == exit_code
    assert "DATABASE_URL" in outcome.err
    assert "s3cret" not in outcome.text + "".join(log.read_text() for log in shop.root.glob("logs/*"))
    assert not (shop.root / ".starload/server-id").exists()


def test_each_run_has_a_log_and_status_tells_of_it(shop):
    assert "no load yet" in shop.cli("status").err
    shop.run(f"{SALE}\n2,1,soon,TEA,ANN,N1,1,3.00,0")
    (log,) = shop.root.glob("logs/*.log")
    assert "sales: 2 read, 1 inserted" in log.read_text()
    assert "loaded" in shop.cli("status").out
    assert "2,1,soon,TEA" in shop.cli("rejects").out


def test_a_silent_source_is_called_stale(shop):
    shop.declare(sources__sales__stale_after="2 days")
    assert not shop.run(SALE).stale
    shop.rows("update starload.loads set finished_at = now() - interval '49 hours'")
    assert "The source sales is stale" in shop.cli("run").err
    assert not shop.run("2,1,2025-05-06,TEA,ANN,N1,1,3.00,0").stale


def test_main_py_draws_bars_on_a_terminal_and_plain_lines_elsewhere(shop):
    shop.sales(SALE)
    script = [sys.executable, shop.root / "main.py", "--dry-run"]
    plain = subprocess.run(script, capture_output=True, text=True, check=True)
    assert "Reading sales" in plain.stderr
    assert "\x1b" not in plain.stderr
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        script, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        drawn = b""
        with suppress(OSError):
            while more := os.read(screen, 65536):
                drawn += more
    assert "━" in drawn.decode()


def test_a_folder_that_is_no_project_is_wrong_usage(tmp_path):
    outcome = command("run", "--project", tmp_path)
    assert outcome.exit_code == 2
    assert "starload init" in outcome.err


def test_holding_a_file_back_reads_only_its_source_again(shop, caplog):
    caplog.set_level("INFO", "starload")
    shop.sales(SALE, "sales_a.csv")
    shop.sales("2,1,2025-05-01,TEA,ANN,N1,x,3.00,0", "sales_b.csv")
    assert list(shop.run(keep_going=True).held_back) == ["storage/raw/sales_b.csv"]
    read = [message.split()[1] for message in caplog.messages if message.startswith("Read ")]
    assert read == ["sales:", "products:", "customers:", "stores:", "sales:"]


def test_a_fact_that_was_built_survives_a_later_ones_file_being_held_back(shop):
    shop.declare(
        sources__visits={"files": "storage/raw/visits*", "columns": {"ticket": "id", "people": "integer"}},
        facts__fact_visits={"source": "visits", "id": "visit_id", "key": ["ticket"]},
    )
    shop.write("visits_a.csv", "ticket,people\nT1,3")
    shop.write("visits_b.csv", "ticket,people\nT2,many")
    assert list(shop.run(SALE, keep_going=True).held_back) == ["storage/raw/visits_b.csv"]
    assert (shop.revenue, shop.value("select sum(people) from fact_visits")) == (5.5, 3)
