import csv
import gzip
import io
import json
from decimal import Decimal
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extract_support import cells, declare, each, opened, replayed
from starload.errors import RefusedFileError
from starload.extract import delimited, fields, records
from starload.extract.files import open_file, peek
from starload.extract.limits import UnreadableError
from starload.extract.listing import list_files
from starload.transform.types import NATIVE

CLEAN = "id,name,amount\nA1,Zoë,5\nA2,Mug,7\n"
ROWS = [["A1", "Zoë", "5"], ["A2", "Mug", "7"]]
SAVES = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=^\r\n" + CLEAN.replace(",", "^"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "no last line ending": CLEAN.rstrip(),
    "byte-order mark": '\ufeff"id"' + CLEAN[2:],
    "gzip": gzip.compress(CLEAN.encode()),
    "titles": "Export, March\nName:,Ann\n\n,,\n" + CLEAN,
    "empty rows and columns": ',id,,name,amount\n,,,,\n,A1,,Zoë,5\n  \n"",""\n,A2,,Mug,7\n\x1a',
    "trailing separator on rows": "id,name,amount\nA1,Zoë,5,\nA2,Mug,7,, \n",
    "trailing separator on the header": CLEAN.replace("amount", "amount,"),
    "a note beside the table": "id,name,amount,\nA1,Zoë,5,check\nA2,Mug,7,\n",
    "files run together": 'id,name,amount\nA1,Zoë,5\n\ufeff"ID","Name","Amount"\nA2,Mug,7\n',
    "total": CLEAN + "Grand total:,,12\n\n,,\n",
    "subtotals": "id,name,amount\nA1,Zoë,5\n,Subtotal,5\nA2,Mug,7\n,Subtotal,7\n",
    "header spelling": CLEAN.replace("id,name,amount", ' I.D. ,"Na\nme",AMOUNT'),
}


@pytest.fixture(params=[7, 1 << 20], ids=["tiny blocks", "one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("save", SAVES)
def test_every_way_to_save_reads_alike(tmp_path, blocks, save):
    reader = opened(tmp_path, SAVES[save])
    assert cells(reader) == cells(replayed(reader)) == ROWS
    assert each(reader, "fault") == [None, None]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-32", "cp500"])
def test_a_declared_encoding(tmp_path, blocks, encoding):
    assert cells(opened(tmp_path, CLEAN.encode(encoding), encoding=encoding)) == ROWS


@pytest.mark.parametrize(
    ("content", "declared", "cause"),
    [
        ("", {}, "no header"),
        ("A1,Zoë,5\n", {}, "no header: line 1"),
        ("A0,Pan,1\n" + CLEAN, {}, "line 1 looks like a row of data"),
        ("id,name,Amuont\n", {}, "amount .the nearest header is 'Amuont'"),
        ("id,name,Amount %\n", {}, "missing: amount"),
        ("id,amount,Amount\n", {}, "two columns for amount"),
        (CLEAN + "id,amount,name\nA3,1,Pan\n", {}, "line 4: .* another order"),
        (CLEAN.encode("cp1252"), {}, "line 2 is not UTF-8 .*`encoding`"),
        (CLEAN.encode("utf-16"), {}, "line 1 .*`encoding`"),
        (CLEAN.encode("utf-16-le"), {}, "line 1 .*`encoding`"),
        (CLEAN.encode("utf-16-le"), {"encoding": "utf-16"}, "`encoding`"),
        (b"id,amount\r\n1,2\r\n\x81,3\r\n", {"encoding": "cp1252"}, "line 3 is not cp1252"),
        (CLEAN + 'A3,"Big pan,1\nA4,Tray,2\n', {}, "line 4: a quote"),
        (CLEAN + 'A3,"Big pan,1\nA4,Tray,2\nA5,"Cup",3\n', {}, "line 4: a quote"),
        (CLEAN + 'A3,"Big pan,1\nA4,Tray 12",2\n', {}, "line 4: a quote"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "damaged"),
    ],
)
def test_refusals_name_the_cause(tmp_path, blocks, content, declared, cause):
    with pytest.raises(RefusedFileError, match=f"^data.csv: .*{cause}"):
        cells(opened(tmp_path, content, **declared))


def test_lines_text_and_faults(tmp_path, blocks):
    rows = ['A1,"ring, then\r\nwait, twice",5', "", 'A2,12" pan,1\x0029', "A3,short", "A4,x,1,234.50"]
    reader = opened(tmp_path, "\r\n".join(["id,name,amount", *rows]))
    assert each(reader, "line") == [2, 5, 6, 7]
    assert each(reader, "raw") == [row for row in rows if row]
    assert cells(reader)[1:] == [["A2", '12" pan', "1\x0029"], ["A3", "short", ""], ["A4", "x", "1"]]
    faults = [None, None, *(f"the header has 3 fields and the row has {count}" for count in (2, 4))]
    assert each(reader, "fault") == each(replayed(reader), "fault") == faults


def test_a_space_before_a_quote(tmp_path, blocks):
    reader = opened(tmp_path, '"id", "name", "amount"\n"A1", "a, ""b"", ", ""\n')
    assert cells(reader) == cells(replayed(reader)) == [["A1", ' a, "b", ', " "]]
    assert each(reader, "fault") == [None]


def test_a_real_row_never_passes_for_furniture(tmp_path, blocks):
    rows = [["Total", "", "1"], ["id", "x", "2"], ["Total", "Total SA", "3"], ["Total", "2025-03-03", "4"]]
    reader = opened(tmp_path, "id,name,amount\n" + "\n".join(map(",".join, rows)))
    assert (cells(reader), each(reader, "fault")) == (rows, [None] * 4)


def test_a_header_that_begins_with_a_digit_may_come_again(tmp_path, blocks):
    reader = opened(tmp_path, "2025,id,amount\n1,A,5\n2025,id,amount\n2,B,6\n")
    assert cells(reader) == [["A", "5"], ["B", "6"]]


def test_a_doubtful_total_is_set_aside(tmp_path, blocks):
    reader = opened(tmp_path, "id,amount\nNorth,5\nTotal,5\n")
    assert [bool(fault) for fault in each(reader, "fault")] == [False, True]
    assert each(replayed(reader), "fault") == [None, None]


def test_a_header_alone_is_a_quiet_day(tmp_path):
    reader = opened(tmp_path, "amount,Till,id")
    assert (reader.present, reader.ignored, cells(reader)) == (["amount", "id"], ["Till"], [])


def test_a_replay_uses_todays_aliases(tmp_path):
    reader = opened(tmp_path, "id;Label;amount\nA1;Mug;5,5\n")
    again = replayed(reader, columns={"id": {}, "name": {"aliases": "label"}})
    assert (again.present, again.ignored, cells(again)) == (["id", "name"], ["amount"], [["A1", "Mug"]])


def test_peek_needs_no_declaration(tmp_path):
    (tmp_path / "data.csv").write_text("Sales, March;;\n\nItem;Net;Tax\nMug;1,5;0,3\nPan;2,5;0,5\n")
    reader = peek(*list_files(tmp_path, declare()))
    assert reader.present == ["Item", "Net", "Tax"]
    assert cells(reader) == [["Mug", "1,5", "0,3"], ["Pan", "2,5", "0,5"]]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'a,,""\n\r\0é\ufeff', "\r\n", '",', ',"']), max_size=30), st.integers(1, 9))
def test_any_text_splits_as_pythons_csv_does_wherever_blocks_end(pieces, size):
    text = "".join(pieces)

    def read(step):
        data = text.encode()
        found = records.cut((data[at : at + step] for at in range(0, len(data), step)), ",")
        try:
            batches = [
                b for piece in found for b in fields.split(piece, ",", "xyz", {"x": 0, "y": 1, "z": 2})
            ]
        except UnreadableError:
            return None
        return [
            (line, list(row.values()))
            for batch in batches
            for line, row in zip(batch.line.to_pylist(), batch.cells.to_pylist(), strict=True)
        ]

    reader, expected, line = csv.reader(io.StringIO(text, newline="")), [], 1
    for row in reader:
        expected += [(line, [*row, "", ""][:3])] if row else []
        line = reader.line_num + 1
    assert read(size) == read(1000)
    if read(size) is None:
        with pytest.raises(csv.Error):
            list(csv.reader(io.StringIO(text, newline=""), strict=True))
    else:
        assert read(size) == expected


def test_csv_spectrum(public_data):
    folder = public_data / "csv_spectrum"
    files = list_files(folder, declare("*.csv"))
    assert len(files) == 11
    for file in files:
        expected = json.loads((folder / file.name).with_suffix(".json").read_bytes())
        reader = open_file(file, declare(columns={name: {} for name in expected[0]}))
        assert cells(reader) == cells(peek(file)) == [list(row.values()) for row in expected], file.name


@pytest.mark.parametrize("name", ["*.xlsx", "*cp1252*", "*comma*"])
def test_three_saves_of_superstore(public_data, name):
    columns = {"order_id": {"required": True}, "sales": {"required": True}, "quantity": {"required": True}}
    with patch.object(delimited, "BLOCK_BYTES", 500_000):
        rows = cells(opened(public_data / "superstore", files=name, columns=columns, encoding="cp1252"))
    sales, units = (sum(Decimal(row[at].lstrip(NATIVE).replace(",", ".")) for row in rows) for at in (1, 2))
    assert (len(rows), len({row[0] for row in rows})) == (9994, 5009)
    assert (round(sales, 4), units) == (Decimal("2297200.8603"), 37873)
