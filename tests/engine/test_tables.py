import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagebench.engine.errors import InputError
from sagebench.engine.files.tables import read_tables

CLEAN = 'sku,name,price\n007,"Café stove, small",1234.50\n010,Crème brûlée torch,9.95\n'
SEMICOLONS = "sku;name;price\n007;Café stove, small;1.234,50\n010;Crème brûlée torch;9,95\n"
CELLS = [["007", "Café stove, small", "1234.50"], ["010", "Crème brûlée torch", "9.95"]]


def read(tmp_path, content, name="t.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tables(path, 1_000_000)


def cells(table):
    return [row.cells for row in table.rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("1234.50", '"1,234.50"'),
        CLEAN.replace('",', '" , '),
        CLEAN.replace("\n", ",,\n") + ",,,,\n",
        "Price list\nExported,2026-01-05\n\n" + CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Prices, spring;;\n;;\n" + SEMICOLONS.replace("\n010", "\n;;\n010"),
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
    ],
)
def test_messy_saves_give_the_clean_table(tmp_path, content):
    (table,) = read(tmp_path, content)
    assert (table.header, cells(table)) == (["sku", "name", "price"], CELLS)


def test_chinese_encoding(tmp_path):
    (table,) = read(tmp_path, "编号,名称\n01,轻量双人帐篷\n02,防水登山鞋\n".encode("gb18030"))
    assert (table.header, cells(table)[1]) == (["编号", "名称"], ["02", "防水登山鞋"])


def test_rows_carry_the_line_that_an_editor_shows(tmp_path):
    (table,) = read(tmp_path, 'sep=;\nTitle\n\na;b\n"two\nlines";1\n\nx\n')
    assert [(row.number, row.cells) for row in table.rows] == [(5, ["two\nlines", "1"]), (8, ["x", ""])]


def test_lists_and_single_columns_keep_their_commas(tmp_path):
    assert cells(read(tmp_path, "a;sizes\nx;8,9\ny;8,9,10\n")[0]) == [["x", "8,9"], ["y", "8,9,10"]]
    assert cells(read(tmp_path, 'a,level\nx,"1,2"\n')[0]) == [["x", "1,2"]]
    assert cells(read(tmp_path, "message\nHi, you\nHelp\n")[0]) == [["Hi, you"], ["Help"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\nx;1,234\n", r"t.csv:2: the comma in '1,234'.*1\.234 or 1234"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "t.csv:3: this row has 3 cells"),
        ('a,b\n1,"open\n3,4\n', "t.csv:2: a value starts with a quote"),
        (b"PK\x03\x04broken", "damaged"),
        ("a,b\n" * 300_000, "limit of 1 MB"),
    ],
    ids=["ambiguous", "ragged", "quote", "damaged", "large"],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Stock"
    for row in (
        [],
        [None, "Spring list"],
        [None, "sku", "count", None, "since", "kind"],
        [None, "007", 12.0, None, datetime.datetime(2026, 3, 1), "tent"],
        [None, 4006381333931, 0.1 + 0.2, None, True],
    ):
        sheet.append(row)
    sheet.merge_cells("B2:F2")
    sheet.merge_cells("F4:F5")
    book.create_sheet("Empty")
    book.create_sheet("Hidden").append(["secret"])
    book["Hidden"].sheet_state = "hidden"
    (table,) = read(tmp_path, saved(book), "t.xlsx")
    assert (table.name, table.header) == ("Stock", ["sku", "count", "since", "kind"])
    assert [(row.number, row.cells) for row in table.rows] == [
        (4, ["007", "12", "2026-03-01", "tent"]),
        (5, ["4006381333931", "0.3", "true", "tent"]),
    ]


def test_a_stray_cell_far_away_is_refused_before_it_fills_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD100000"] = "a", "b"
    with pytest.raises(InputError, match="XFD100000"):
        read(tmp_path, saved(book), "t.xlsx")


TEXT = st.text('ab帐 ,;"\n', min_size=1, max_size=8).map(lambda text: f"x{text}y")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(TEXT, min_size=3, max_size=3), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([["a", "b", "c"], *rows])
    (table,) = read(tmp_path_factory.mktemp("tables"), buffer.getvalue())
    assert (table.header, cells(table)) == (["a", "b", "c"], rows)
