"""Rows meet all others of their key, and add up exactly, however they are cut into parts and buckets."""

from collections import defaultdict
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest
import sqlalchemy as sa

from starload.extract import chunks
from starload.load import stored
from starload.load.database import connect
from starload.model.source import KEY, Column
from starload.model.summary import Summary
from starload.stages import buckets
from starload.transform.frames import distinct, mask, ranks, schema_of
from starload.transform.summaries import combined

ORDERS = ["1", "10", "9", "a", "A", "a b", "a-1", "Z", "é", "Ω", "~", "1" * 80]


@pytest.fixture
def cut_small(monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_ROWS", 5)
    monkeypatch.setattr(buckets, "SLICE_BYTES", 500)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 17)


def test_a_key_is_in_one_bucket_however_it_is_spelled(shop, cut_small):
    def deliver(name, quantity):
        lines = [
            f"{order},{line},2025-05-05,TEA,ANN,{store},{quantity},1.00,0"
            for order in ORDERS
            for store in ("N1", "n1", "S1", " s1")
            for line in (1, 2)
        ]
        shop.sales("\n".join(Random(quantity).sample(lines, len(lines))), name)
        return shop.run().sources["sales"]

    first, second = deliver("sales_a.csv", 1), deliver("sales_b.csv", 3)
    assert (first["inserted"], first["duplicate"]) == (second["updated"], second["duplicate"]) == (48, 48)
    assert shop.rows("select sum(revenue), sum(orders) from sales_by_store") == [(144, 24)]


def test_a_column_may_be_blank_in_some_parts_or_in_all(shop, cut_small):
    lines = [f"{n:03},,2025-05-05,TEA,{'ANN' if 40 <= n < 60 else ''},N1,1,1.00," for n in range(100)]
    lines[90] = "090,,2025-05-05,TEA,,N1,one,1.00,"
    shop.run("\n".join(lines))
    assert shop.rows("""
        select customer_id, count(*), count(line_number), sum(total_amount)
        from fact_sales join dim_customer using (customer_key) group by 1 order by 1
    """) == [("(walk-in)", 79, 0, 79), ("ANN", 20, 0, 20)]
    assert shop.rows("select line, raw from starload.rejects") == [(92, lines[90])]


def test_the_work_folder_shrinks_as_the_fact_grows(shop, cut_small):
    left = []

    def count_parts(step, _done, _total):
        if step == "Loading fact_sales":
            left.append(len(list(shop.root.glob(".starload/**/sales.*.rows.*"))))

    shop.run(
        "\n".join(f"{n:03},1,2025-05-05,TEA,ANN,N1,1,1.00,0" for n in range(6 * 17)), progress=count_parts
    )
    assert list(dict.fromkeys(left)) == [6, 5, 4, 3, 2, 1, 0]
    assert shop.revenue == 102


@pytest.mark.parametrize("collation", ["C", "und-x-icu"])
@pytest.mark.parametrize("wanted", [["A", "Z", "a"], ["1", "~"], ["a", "é"], ORDERS, ["none"]])
def test_stored_rows_are_found_under_any_collation(database_url, collation, wanted):
    table = sa.Table("kept", sa.MetaData(), sa.Column("name", sa.Text(collation=collation), index=True))
    with connect(database_url) as db:
        table.create(db.connection)
        db.execute(table.insert(), [{"name": name} for name in ORDERS])
        keys = pa.table({"name": [*wanted, *wanted, None]})
        found = stored.rows_of(db, table, keys.schema, keys)["name"].to_pylist()
    assert sorted(found) == sorted({*wanted} & {*ORDERS})


@pytest.mark.parametrize("size", [10**3, 2**31, 2**32, 10**10, 2**63, 2**64, 10**20, 10**35])
@pytest.mark.parametrize("is_on_the_edge", [False, True])
def test_totals_are_exact(size, is_on_the_edge):
    def units():
        return (
            die.choice([-size, size]) + die.randint(-1, 1) if is_on_the_edge else die.randrange(-size, size)
        )

    die, summary = Random(size), Summary(of="fact", grain=["cell"], measures={"amount": "amount"})
    summary.bind(
        "totals",
        {"cell": KEY, "amount": Column(type="money", digits=38), "row_count": Column(type="integer")},
    )
    rows = [(die.choice([None, 0, 7, 2**30]), units()) for _ in range(500)]
    expected = defaultdict(int)
    for cell, amount in rows:
        expected[cell] += amount
    columns = [[cell for cell, _ in rows], [Decimal(f"{amount}E-4") for _, amount in rows], [-3] * len(rows)]
    table = pa.table(columns, schema=schema_of(summary.stored))
    total = combined(summary, [table[:123], table[123:]])
    assert total["cell"].to_pylist() == [0, 7, 2**30, None]
    assert total["amount"].to_pylist() == [Decimal(f"{expected[cell]}E-4") for cell in (0, 7, 2**30, None)]
    assert sum(total["row_count"].to_pylist()) == -1500


def test_measures_skip_blanks_and_reversals(shop):
    shop.declare(
        summaries__lines={
            "of": "fact_sales",
            "grain": ["store_key"],
            "measures": {
                "numbered": {"count": "line_number"},
                "numbered_sales": {"count": "line_number", "reversals": False},
                "numbers": "line_number",
            },
        }
    )
    shop.run("""
        1,2,2025-05-05,TEA,ANN,N1,1,1.00,0
        2,,2025-05-05,TEA,ANN,N1,1,1.00,0
        3,5,2025-05-06,TEA,ANN,N1,-1,1.00,0
        4,,2025-05-06,TEA,ANN,S1,1,1.00,0""")
    totals = "select numbered, numbered_sales, numbers, row_count from lines order by store_key"
    assert shop.rows(totals) == [(2, 1, 7, 3), (0, 0, 0, 1)]


def test_an_order_counts_once_in_each_cell_that_it_reaches(shop):
    orders = {"of": "fact_sales", "grain": ["date_key"], "measures": {"orders": {"count": "keys"}}}
    shop.declare(summaries__orders=orders)
    die = Random(2)
    rows = [(order, line, die.randint(1, 4)) for order in range(40) for line in range(die.randint(1, 6))]
    shop.run("\n".join(f"{order},{line},2025-05-0{day},TEA,ANN,N1,1,1.00,0" for order, line, day in rows))
    expected = [(20250500 + day, len({row[0] for row in rows if row[2] == day})) for day in range(1, 5)]
    assert shop.rows("select date_key, orders from orders order by 1") == expected


def test_distinct_keeps_the_first_or_the_last_of_each_kind():
    table = pa.table({"name": ["b", None, "a", "b", None, "b"], "turn": range(6)})
    assert distinct(table, ["name"])["turn"].to_pylist() == [0, 1, 2]
    assert distinct(table, ["name"], last=True)["turn"].to_pylist() == [2, 4, 5]


def test_ranks_follow_the_indexs_order_and_masks_their_slice():
    die = Random(1)
    rows = [(die.choice([*ORDERS, None]), die.choice([-5, 0, 2**40, None])) for _ in range(200)]
    ordered = sorted(set(rows), key=lambda r: (r[0] is None, (r[0] or "").encode(), r[1] is None, r[1] or 0))
    table = pa.table(list(map(list, zip(*rows, strict=True))), ["name", "number"])
    assert ranks(table, table.column_names).tolist() == list(map(ordered.index, rows))
    flags = [die.choice([True, False]) for _ in range(30)]
    assert mask(pa.array(flags)[11:27]).tolist() == flags[11:27]
    assert mask(pa.chunked_array([flags, [None]])[3:]).tolist() == [*flags[3:], False]
