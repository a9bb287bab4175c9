"""Parse a text table, keeping each row's line number."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from cubelike.catalog.layout import DECORATION, Layout, find_layout, is_content, single_spaced, split
from cubelike.catalog.source import MAX_COLUMNS, MAX_ROWS, check_limit, check_text

MAX_LINE_LENGTH = 100_000
_TOTALS = re.compile(r"(grand )?totals?:?|sum|mean|average|median", re.IGNORECASE)


def text_lines(data: bytes, source: str) -> list[str]:
    """The lines of a UTF-8 file, whatever its line ends, with typographic spaces and minus signs plain."""
    check_text(data, source)
    check_limit(source, max(data.count(b"\n"), data.count(b"\r")), MAX_ROWS, "lines")
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="backslashreplace").read()
    lines = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("−", "-").split("\n")
    check_limit(source, max(map(len, lines)), MAX_LINE_LENGTH, "characters in a line")
    return lines


def parse_text(
    lines: list[str], source: str, expected: Callable[[str], bool], is_text: Callable[[str], bool]
) -> pd.DataFrame:
    """Parse the lines of a table. The columns of one with no header are named by position, from "1"."""
    lines = _without_vizier_units(_without_snana_keys(lines))
    layout = find_layout(lines, expected)
    if layout is None:
        raise ValueError(f"{source} has no rows of numbers; it is empty, or holds only a header or text")
    check_limit(source, layout.width, MAX_COLUMNS, "columns")
    names = [name or str(j + 1) for j, name in enumerate(layout.names or [])]
    names += [str(j + 1) for j in range(len(names), layout.width)]

    header = None if layout.header_line is None else lines[layout.header_line]  # repeated in joined files
    kept = [i for i in range(layout.start, len(lines)) if lines[i] != header and is_content(lines[i])]
    rows = [single_spaced(lines[i]) if layout.separator == " " else lines[i] for i in kept]
    try:
        line_numbers = _check_rows(rows, kept, layout, source)
        frame = pd.read_csv(
            io.BytesIO("\n".join(rows).encode()),
            sep=layout.separator,
            decimal=layout.decimal,
            names=range(layout.width),
            usecols=range(layout.width),
            index_col=False,
            dtype={j: str for j, name in enumerate(names) if is_text(name)},
            skipinitialspace=True,
            keep_default_na=False,
            na_values=["", "nan", "NaN"],
            float_precision="round_trip",
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError):
        opened = next((i for i in kept if lines[i].count('"') % 2), layout.start)
        raise _open_quote(source, opened + 1) from None
    frame.index = pd.Index(line_numbers, name="line")
    _check_no_totals(split(rows[-1], layout.separator), f"{source}, line {line_numbers[-1]}")

    blank = [j for j, name in enumerate(names) if name == str(j + 1) and frame[j].isna().all()]
    frame.columns = pd.Index(names)
    if blank:
        frame = frame.iloc[:, np.delete(np.arange(len(names)), blank)]
    commented = header is not None and not is_content(header)
    frame.attrs.update(decimal=layout.decimal, header=header is not None, commented=commented)
    return frame


def _without_snana_keys(lines: list[str]) -> list[str]:
    """Make a plain table of SNANA's: ``VARNAMES:`` opens the header, and ``SN:`` each row."""
    header = next(
        (i for i, line in enumerate(lines[:5000]) if line.lstrip()[:9].upper() == "VARNAMES:"), None
    )
    if header is None:
        return lines
    key = re.compile(r"^\s*((VARNAMES|SN|ROW|GAL):|(NVAR|END):.*)", re.IGNORECASE)
    above = [line if line.lstrip().startswith("SN:") else "" for line in lines[:header]]
    return [key.sub("", line, count=1) for line in above + lines[header:]]


def _without_vizier_units(lines: list[str]) -> list[str]:
    """Blank the line of units that VizieR puts between the names and a rule of dashes."""
    if not any("VizieR" in line for line in lines[:5]):
        return lines
    names = next((i for i, line in enumerate(lines) if is_content(line)), len(lines))
    rule = "".join(lines[names + 2 : names + 3])
    return (
        [*lines[: names + 1], "", *lines[names + 2 :]] if "--" in rule and DECORATION.match(rule) else lines
    )


def _check_rows(rows: list[str], kept: list[int], layout: Layout, source: str) -> list[int]:
    """Return each record's line number, refusing the short and long ones that pandas would pad or cut."""
    reader = csv.reader(rows, delimiter=layout.separator, skipinitialspace=True)
    width, line_numbers, done = layout.width, [], 0
    for cells in reader:
        line_numbers.append(kept[done] + 1)
        # A quoted cell may hold a line break, but a stray quote must not swallow whole rows.
        swallowed = reader.line_num > done + 1 and all(
            row.count(layout.separator) >= width - 1 for row in rows[done : done + 2]
        )
        if swallowed:
            raise _open_quote(source, line_numbers[-1])
        if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
            others = (
                "other rows have" if layout.header_line is None else f"line {layout.header_line + 1} names"
            )
            raise ValueError(
                f"{source}, line {line_numbers[-1]}: {rows[done][:80]!r} has {len(cells)} fields but {others} "
                f"{width}; give every row each column, put quotes around a value that holds the separator, "
                "and begin a line of notes with #"
            )
        done = reader.line_num
    return line_numbers


def _open_quote(source: str, line: int) -> ValueError:
    return ValueError(f'{source}, line {line}: a quote (") opens and is not closed; close or remove it')


def _check_no_totals(cells: list[str], where: str) -> None:
    label = next(filter(None, cells), "")
    if _TOTALS.fullmatch(label):
        raise ValueError(
            f"{where}: {label!r} marks a summary of the rows above; delete it, or begin it with #"
        )
