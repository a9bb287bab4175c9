"""Find the separator, the header and the first row of a text table, from its opening lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

SEPARATORS = "\t;|, "  # in order of preference; a space stands for any run of blanks
SAMPLE_LINES = 200

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
# A spreadsheet may put a comment in quotes, but neither "#12",0.5 nor an error value such as #N/A is one.
COMMENT = re.compile(r'\s*("(?![^"]*"[,;|\s]+"?[-.\d]))?(#(?!N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)|%|//)')
# Bare separators, a rule of dashes, or a code fence.
DECORATION = re.compile(r'[\s,;|"]*$|(?=.*(---|===))[-=+:\s,;|]*$|```\w*\s*$')
BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_UNIT = re.compile(
    rf"{BRACKETED.pattern}|[-–—]*|mags?|magnitudes?|deg|dex|[kmg]pc|k?m/s(/mpc)?|s|d|days?|yr|kg|%"
    r"|units?|none|text|unitless|dimensionless",
    re.IGNORECASE,
)
_MISSING = re.compile(r"nan|n/a|na|null|[-+]?inf|\?|#.*[!?A]|\.\.\.", re.IGNORECASE)
_SPOILT = re.compile(r"(?<![\w.])\d+[.,．]\d|^[<>~≈]?\s*\d+\s*($|[*:?±+])")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Layout:
    """How a text table is laid out. `start` and `header_line` index the file's lines from 0."""

    separator: str
    decimal: str
    width: int
    start: int
    names: list[str] | None
    header_line: int | None
    score: tuple[int, int]  # lines that fit this layout, then numbers found


def is_content(line: str) -> bool:
    """Whether a line is neither a comment nor blank nor decoration."""
    return line[:1].isalnum() or not (COMMENT.match(line) or DECORATION.match(line))


def single_spaced(line: str) -> str:
    """A line of a whitespace table with one space between fields and no trailing comment."""
    return " ".join((re.sub(r'\s#[^"]*$', "", line) if "#" in line else line).split())


def split(line: str, separator: str) -> list[str]:
    """The stripped cells of one line."""
    line = single_spaced(line) if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def find_layout(lines: list[str], expected: Callable[[str], bool]) -> Layout | None:
    """The layout that explains most of the opening lines, or None if they hold no number."""
    sample = list(islice((i for i, line in enumerate(lines) if is_content(line)), SAMPLE_LINES))
    layouts = (
        _layout(lines, sample, separator, expected)
        for separator in SEPARATORS
        if separator in "\t " or any(separator in lines[i] for i in sample)
    )
    return max(filter(None, layouts), key=lambda layout: layout.score, default=None)


def _layout(
    lines: list[str], sample: list[int], separator: str, expected: Callable[[str], bool]
) -> Layout | None:
    cells = {i: split(lines[i], separator) for i in sample}
    numeric = {i: {j for j, cell in enumerate(row) if NUMBER.fullmatch(cell)} for i, row in cells.items()}
    widths: Counter[int] = Counter()
    for i in reversed(sample):  # from the end, so that a tie goes to the rows and not to a title
        widths[len(cells[i])] += len(numeric[i])
    if not widths.total():
        return None
    fields = widths.most_common(1)[0][0]
    rows = [i for i in sample if len(cells[i]) == fields and numeric[i]]
    counts = Counter(j for i in rows for j in numeric[i])
    number_columns = {j for j, count in counts.items() if 2 * count > len(rows)}
    first = next((i for i in rows if numeric[i] >= number_columns), rows[0])  # the first sound row
    filled = sorted(len(_trimmed(cells[i])) for i in rows)

    headers = dict(
        _headers(lines[:first], separator, range(filled[len(rows) // 2], fields + 1), number_columns)
    )
    header = _best_header(headers, lines, expected)
    if header is not None:
        start = next((i for i in sample if header < i < first and not _is_units(cells[i])), first)
        names = _trimmed(headers[header])
        width = max(len(names), min(len(headers[header]), filled[-1]))  # a last column may have no name
    else:
        start = next((i for i in sample if i < first and _is_damaged_row(cells[i], fields)), first)
        names, width = None, filled[-1]
        if len(title := _trimmed(cells.get(start - 1, []))) > 1 and not numeric[start - 1]:
            # More likely a header that does not fit its rows than a title: let the rows be refused.
            header, names, width = start - 1, title, len(title)
    decimal = _decimal_mark([cells[i][j] for i in rows for j in numeric[i]], separator)
    fitting = sum(i >= start for i in rows) + bool(headers)
    return Layout(separator, decimal, width, start, names, header, (fitting, counts.total()))


def _trimmed(cells: list[str]) -> list[str]:
    """The cells up to the last one that is not empty."""
    return cells[: max((j + 1 for j, cell in enumerate(cells) if cell), default=0)]


def _is_units(cells: list[str]) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in cells)


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, a spoilt one such as ``<0.3``, or the mark of a missing one."""
    return bool(NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell) or _SPOILT.search(BRACKETED.sub("", cell)))


def _is_damaged_row(cells: list[str], fields: int) -> bool:
    """Whether a line above a headerless table is a row of it, and so must not be skipped as a title."""
    values = sum(map(_is_value, cells))
    return values > 0 and (len(cells) == fields or 2 * values >= len(cells))


def _headers(
    lines: list[str], separator: str, widths: range, number_columns: set[int]
) -> Iterator[tuple[int, list[str]]]:
    """Each of the lines above the data that could name its columns, with the names."""
    for i, line in enumerate(lines):
        if DECORATION.match(line) or line.startswith("sep="):  # Excel's note of the separator
            continue
        if COMMENT.match(line):
            if SAMPLE_LINES < i < len(lines) - SAMPLE_LINES:  # deep in a long preamble
                continue
            line = re.sub(r'^\s*("?)[#%/]+ *((?i:columns?|fields)\s*:)?', r"\1", line)
            if re.search(r"[:=]|\.\s*$", line):  # prose
                continue
        for cells in _readings(line, separator):
            names = cells if len(cells) == widths[-1] else _trimmed(cells)
            if (
                len(names) in widths
                and all(names[j] for j in number_columns if 0 < j < len(names))  # an index may have no name
                and not any(map(_is_value, names))
                and not _is_units(names)
            ):
                yield i, names
                break


def _readings(line: str, separator: str) -> Iterator[list[str]]:
    """Ways to split a header, which people often separate differently from the rows."""
    if re.fullmatch(r"\s*(\[[^\[\]]*\]\s*)+", line):  # [z] [value at z] [quantity]
        yield re.findall(r"\[(.*?)\]", line)
    if separator == " " and "," in line:
        yield split(line, ",")
    yield split(line, separator)
    if separator in "\t ":
        words = split(BRACKETED.sub(" ", line), " ")
        yield words
        yield split(line, ",")
        yield re.split(r"\s{2,}|\t", line.strip())
        if words[-1:] == ["biascor"]:  # CosmoMC's header, often copied above rows that lack this column
            yield words[:-1]


def _best_header(
    headers: dict[int, list[str]], lines: list[str], expected: Callable[[str], bool]
) -> int | None:
    """Prefer familiar names, then a plain line to a comment, then the line nearest to the rows.

    Of two plain lines in a row the upper is taken, as the lower may be a row that lacks its numbers.
    """
    plain = {i for i in headers if is_content(lines[i])}

    def merit(i: int) -> tuple[int, ...]:
        familiar = sum(map(expected, headers[i]))
        return familiar > 1, i in plain, familiar, i - 1 not in plain, i

    return max(headers, key=merit, default=None)


def _decimal_mark(numbers: list[str], separator: str) -> str:
    """A comma, if most numbers have one and they cannot all be thousands such as 1,234."""
    commas = [number for number in numbers if "," in number]
    certain = separator == ";" or not all(_THOUSANDS.fullmatch(number) for number in commas)
    return "," if certain and len(commas) > sum("." in number for number in numbers) else "."
