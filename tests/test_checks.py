"""Each check fails a load that has gone wrong, and the warehouse stays as it was."""

import pyarrow as pa
import pytest

import starload
from starload.load import keys
from starload.quality import checks
from starload.stages import merging
from starload.transform.members import Members

FIRST = "1,1,2025-05-05,TEA,ANN,N1,2,3.00,0"
SECOND = "2,1,2025-05-06,JAM,BOB,S1,1,4.00,0\n3,1,2025-05-06,NEW,,S1,1,5.00,0"
# What a trigger does to one row on its way in, standing in for any fault between the file and the table.
DAMAGE = {
    "null_keys": "new.product_key := null;",
    "duplicates": "new.order_id := '2';",
    "referential_integrity": "new.customer_key := 999;",
    "row_count": "return null;",
    "future_dates": """insert into dim_date select 21000101, '2100-01-01', 1, 1, 'January', 1, 2100, 'Friday', false;
                       new.date_key := 21000101;""",
    "totals": "new.total_amount := new.total_amount + 0.0001;",
}


def assert_fails(shop, check):
    before = shop.published()
    shop.sales(SECOND)
    outcome = shop.cli("run", "--json")
    assert outcome.exit_code == 1
    assert [c["name"] for c in outcome.json["checks"] if not c["passed"]] == [check]
    assert f"The check {check} failed" in outcome.err
    assert shop.published() == before
    assert shop.rows("select status from starload.loads order by load_id") == [("loaded",), ("failed",)]
    return outcome


@pytest.mark.parametrize("check", DAMAGE)
def test_a_check_stops_the_load(shop, check):
    shop.run(FIRST)
    shop.rows(f"""
        create function damage() returns trigger language plpgsql as $$ begin {DAMAGE[check]} return new; end $$;
        create trigger damage before insert on fact_sales for each row when (new.order_id = '3')
        execute function damage()""")
    assert_fails(shop, check)
    shop.rows("drop trigger damage on fact_sales")
    assert shop.run().status == "loaded"
    assert shop.revenue == 15


@pytest.mark.parametrize(("bulk_rows", "listed"), [(1, 0), (1, 100), (keys.BULK_ROWS, 0)])
@pytest.mark.parametrize(
    ("moved", "orphan"),
    [(True, 0), (True, 77), (True, 101), (False, 0), (False, 77)],
    ids=["below", "in a gap", "above", "below, no gap", "above, no gap"],
)
def test_the_referential_check_stands_in_for_skipped_triggers(
    shop, monkeypatch, bulk_rows, listed, moved, orphan
):
    shop.run(FIRST)
    if moved:
        shop.rows("update dim_product set product_key = 99 where product_id = 'JAM'")
    monkeypatch.setattr(checks, "_LISTED_KEYS", listed)
    monkeypatch.setattr(checks, "BULK_ROWS", bulk_rows)
    monkeypatch.setattr(keys, "_FEW_ROWS", 0)
    monkeypatch.setattr(
        Members, "version", lambda _, members, days: pa.array([orphan] * len(members), pa.int32())
    )
    outcome = assert_fails(shop, "referential_integrity")
    assert (
        "a product_key that dim_product lacks, such as the one from storage/raw/sales.csv, line 2"
        in outcome.err
    )


def test_a_wrong_transform_is_caught_by_the_formula(shop):
    shop.run(FIRST)
    path = shop.root / "config/transforms.py"
    path.write_text(path.read_text().replace("amount - lines.discount", "amount - lines.quantity"))
    assert_fails(shop, "totals")


def test_a_projects_own_check_sees_only_the_changed_rows_and_can_be_a_warning(shop):
    shop.run(FIRST)
    (shop.root / "db/checks/cheap.sql").write_text(
        "select order_id from changed_fact_sales where total_amount > 4.5;"
    )
    assert '1 rows break it, such as {"order_id":"3"}' in assert_fails(shop, "cheap").err
    shop.declare(warnings=["cheap"])
    outcome = shop.cli("run")
    assert (outcome.exit_code, shop.revenue) == (0, 15)
    assert "The check cheap warns" in outcome.err
    assert "2 rows break it" in shop.cli("check").out


def test_a_check_that_does_not_run_is_named_and_fails_the_load(shop):
    (shop.root / "db/checks/typo.sql").write_text("select nothing from fact_sales")
    with pytest.raises(starload.StarloadError, match=r'db/checks/typo\.sql: column "nothing"'):
        shop.run(FIRST)
    assert shop.revenue == 0


@pytest.mark.parametrize(
    ("check", "tampering"),
    [
        (
            "null_keys",
            "alter table fact_sales alter store_key drop not null; update fact_sales set store_key = null",
        ),
        ("duplicates", "drop index fact_sales_identity; update fact_sales set order_id = '1', store_key = 1"),
        ("duplicates", "update dim_product set match_id = 'tea'"),
        ("referential_integrity", "set session_replication_role = replica; delete from dim_store"),
        ("row_count", "update starload.files set read = read + 1"),
        ("row_count", "delete from fact_sales where order_id = '2'"),
        ("totals", "update fact_sales set quantity = 9"),
        ("summaries", "update sales_by_customer set revenue = 0"),
    ],
)
def test_check_finds_what_was_changed_by_hand(shop, check, tampering):
    shop.run(f"{FIRST}\n{SECOND}")
    assert shop.cli("check").exit_code == 0
    shop.rows(tampering)
    assert check in [found.name for found in starload.check(shop.root) if not found.passed]
    assert shop.cli("check").exit_code == 1


def test_a_version_that_is_deleted_under_its_facts_fails_the_load(shop, monkeypatch):
    shop.write("products.csv", "product_id,category,valid_from\nTEA,Drinks,2025-01-01\nTEA,Garden,2025-05-01")
    shop.run(FIRST)
    shop.write("products.csv", "product_id,category,valid_from\nTEA,Drinks,2025-05-01")
    monkeypatch.setattr(keys, "_FEW_ROWS", 0)
    monkeypatch.setattr(merging, "repoint", lambda *_: None)
    assert "point at a deleted product_key" in assert_fails(shop, "referential_integrity").err
