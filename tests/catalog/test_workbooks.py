"""Tables in .xlsx workbooks."""

import openpyxl
import pytest

import cubelike as cl

HEADER = ["SN", "z", "mu", "mu_err"]
ROWS = [["007", 0.04, 36.38, 0.19], ["#2", 0.43, "41.74", 0.28], ['SN "3"\tb', 1.3, 45.125, 0.19]]
NOTES = [["Exported", 2031], ["Rows", 3]]


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "sn.xlsx")
        return tmp_path / "sn.xlsx"

    return workbook


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": [HEADER, *ROWS]},
        {"data": [["Run 7"], [], HEADER, [None, None, "mag", "mag"], ROWS[0], [], *ROWS[1:]]},
        {"data": [[], *([None, *row] for row in [HEADER, *ROWS])]},
        {"data": [HEADER, [*ROWS[0], None, "a remark"], *ROWS[1:]]},
        {"notes": NOTES, "data": [HEADER, *ROWS], "words": [["nothing here"]]},
    ],
    ids=["plain", "title and units", "offset", "a remark beside", "other sheets"],
)
def test_the_table_is_found(workbook, sheets):
    catalog = cl.load_catalog(workbook(**sheets))
    assert catalog.name.values.tolist() == ["007", "#2", 'SN "3" b']
    assert catalog.mu.values.tolist() == [36.38, 41.74, 45.125]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"near": [HEADER, *ROWS], "far": [HEADER, *ROWS]}, r"2 sheets of numbers \(near, far\)"),
        ({"data": [HEADER]}, "no sheet of numbers"),
        ({"data": [[], HEADER, *ROWS, ["d", 1, "#DIV/0!", 0.1]]}, "row 6: mu is '#DIV/0!'"),
        ({"data": [HEADER, *ROWS, ["d", 1, "=C2+8", 0.1]]}, "row 5: mu is missing"),  # never calculated
        ({"data": [HEADER, *ROWS, ["Mean", 0.59, 41.08, 0.22]]}, "marks a summary"),
    ],
)
def test_refusals(workbook, sheets, message):
    with pytest.raises(ValueError, match=message):
        cl.load_catalog(workbook(**sheets))


def test_a_damaged_workbook(workbook, write):
    data = workbook(data=[HEADER, *ROWS]).read_bytes()
    start = data.index(b"xl/worksheets/sheet2.xml") + 60
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        cl.load_catalog(write(data[:start] + bytes(40) + data[start + 40 :]))
