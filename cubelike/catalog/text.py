"""Parse a text table, keeping each row's line number."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Callable

import pandas as pd

from cubelike.catalog.layout import (
    COMMENT,
    DECORATION,
    NUMBER,
    Layout,
    find_layout,
    is_content,
    single_spaced,
    split,
)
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
    frame = _parse_rows(lines, kept, layout, [j for j, name in enumerate(names) if is_text(name)], source)
    _check_no_totals(frame, source)
    _check_comments(lines, layout, source)

    unused = {j for j, name in enumerate(names) if name == str(j + 1) and frame[j].isna().all()}
    frame = frame.drop(columns=list(unused))
    frame.columns = pd.Index([name for j, name in enumerate(names) if j not in unused])
    commented = header is not None and not is_content(header)
    frame.attrs.update(decimal=layout.decimal, header=header is not None, commented=commented)
    return frame


def _parse_rows(
    lines: list[str], kept: list[int], layout: Layout, text: list[int], source: str
) -> pd.DataFrame:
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
            dtype=dict.fromkeys(text, str),
            skipinitialspace=True,
            keep_default_na=False,
            na_values=["", "nan", "NaN"],
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError):
        opened = next((i for i in kept if lines[i].count('"') % 2), layout.start)
        raise _open_quote(source, opened + 1) from None
    frame.index = pd.Index(line_numbers, name="line")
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
                f"{source}, line {line_numbers[-1]}: {rows[done][:80]!r} has {len(cells)} fields but "
                f"{others} {width}; give every row each column, put quotes around a value that holds the "
                "separator, and begin a line of notes with #"
            )
        done = reader.line_num
    return line_numbers


def _open_quote(source: str, line: int) -> ValueError:
    return ValueError(f'{source}, line {line}: a quote (") opens and is not closed; close or remove it')


def _check_no_totals(frame: pd.DataFrame, source: str) -> None:
    """Refuse a spreadsheet's last row of totals or means, which would otherwise pass for one more row."""
    for column, cell in frame.iloc[-1].items():
        if _TOTALS.fullmatch(str(cell).strip()) and (frame[column] == cell).sum() == 1:
            raise ValueError(
                f"{source}, line {frame.index[-1]}: {cell!r} marks a summary of the rows above; delete the "
                "line, or begin it with #"
            )


def _check_comments(lines: list[str], layout: Layout, source: str) -> None:
    """Look among the rows for a second header in another order, and for rows that are commented out."""
    first = layout.start if layout.header_line is None else layout.header_line + 1
    numbers = sum(map(_is_number, split(lines[layout.start], layout.separator)))
    left_out = []
    for i in range(first, len(lines)):
        if is_content(lines[i]) or not COMMENT.match(lines[i]):
            continue
        comment = lines[i].lstrip("#%/ ")
        words, cells = re.findall(r"[^\s,;|]+", comment), split(comment, layout.separator)
        if layout.names and words != layout.names and sorted(words) == sorted(layout.names):
            raise ValueError(
                f"{source}, line {i + 1}: the columns change order here; keep one order throughout"
            )
        if len(cells) == layout.width and sum(map(_is_number, cells)) >= numbers > 0:
            left_out.append(i + 1)
    if left_out:  # perhaps on purpose, or perhaps only named like #12
        message = f"{source}: left out {len(left_out)} row(s) that are commented out, from line {left_out[0]}"
        warnings.warn(message, stacklevel=2)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))
