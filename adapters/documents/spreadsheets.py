"""Spreadsheets: one table for each sheet, with the values as they are displayed, and hidden cells included."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element

from ...domain.errors import make_limit_error
from ...domain.limits import MIB
from .number_formats import compile_number_format, get_builtin_format
from .packages import get_attribute, get_local_name, get_odf_text, iter_elements, open_package
from .parsed_document import ParsedDocument, format_table, make_encrypted_error
from .xlsx import XlsxWorkbook

MAX_SHEET_CELLS = 20_000_000

_MAX_EAGER_PACKAGE_BYTES = 8 * MIB  # a smaller workbook is parsed whole, which gives its line count and caches it
_ROWS_PER_PART = 5000

_Row = dict[int, str]  # the cells that are not empty, by column index


def parse_document(data: bytes, format: str) -> ParsedDocument:
    """Return one section for each sheet, titled with its name."""
    if format == "XLS":
        return _parse_xls(data)
    if format == "ODS":
        return _parse_ods(open_package(data))
    package = open_package(data)
    workbook = XlsxWorkbook(package)
    is_large = sum(info.file_size for info in package.infolist()) > _MAX_EAGER_PACKAGE_BYTES
    return ParsedDocument(
        "sheet", workbook.sheet_names, lambda index: _format_sheet(workbook.iter_rows(index)), is_large
    )


def _format_sheet(all_rows: Iterable[_Row]) -> Iterator[str]:
    """Yield a table in parts, without empty rows and columns. A part that adds a column repeats the header."""
    remaining_rows = filter(None, all_rows)
    header = next(remaining_rows, None)
    if header is None:
        yield ""
        return
    columns: list[int] = []
    while (rows := list(islice(remaining_rows, _ROWS_PER_PART))) or not columns:
        previous_columns = columns
        columns = sorted(set(columns).union(header, *rows))
        _check_cell_count(len(rows) * len(columns))
        table = format_table([row.get(column, "") for column in columns] for row in [header, *rows])
        yield table.split("\n", 2)[2] if columns == previous_columns else table


def _check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_SHEET_CELLS:
        raise make_limit_error("The number of cells in a sheet", cell_count, MAX_SHEET_CELLS)


def _parse_xls(data: bytes) -> ParsedDocument:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        raise make_encrypted_error() if "encrypted" in str(error) else error from None
    format_codes = {key: each.format_str for key, each in book.format_map.items()}
    formatters = [
        compile_number_format(get_builtin_format(style.format_key) or format_codes.get(style.format_key), book.datemode)
        for style in book.xf_list
    ]

    def format_cell(cell: Any) -> str:
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return formatters[int(cell.xf_index)](cell.value)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if cell.value else "FALSE"
        return str(
            xlrd.error_text_from_code.get(cell.value, "#N/A") if cell.ctype == xlrd.XL_CELL_ERROR else cell.value
        )

    def format_sheet(index: int) -> Iterator[str]:
        rows = book.sheet_by_index(index).get_rows()
        return _format_sheet(
            {column: text for column, text in enumerate(map(format_cell, row)) if text} for row in rows
        )

    return ParsedDocument("sheet", book.sheet_names(), format_sheet)


def _parse_ods(package: zipfile.ZipFile) -> ParsedDocument:
    """An ODS file stores the displayed text of each cell."""
    names = []
    sheets = []
    rows: list[_Row] = []
    for element in iter_elements(package, "content.xml", "table-row", "table"):
        if get_local_name(element.tag) == "table":
            names.append(get_attribute(element, "name"))
            sheets.append(rows)
            rows = []
        elif row := dict(_iter_ods_cells(element)):
            repeat_count = int(get_attribute(element, "number-rows-repeated", "1"))
            _check_cell_count(len(rows) + repeat_count * len(row))
            rows += [row] * repeat_count
    return ParsedDocument("sheet", names, lambda index: _format_sheet(sheets[index]))


def _iter_ods_cells(row: Element) -> Iterator[tuple[int, str]]:
    repeat_attribute = row.tag.removesuffix("table-row") + "number-columns-repeated"
    column = 0
    for cell in row:
        repeat_count = int(cell.get(repeat_attribute, 1))
        paragraphs = [get_odf_text(child) for child in cell if child.tag.endswith("}p")]
        # A program that does not format values stores only the value.
        if text := "\n".join(paragraphs) or get_attribute(cell, "value") or get_attribute(cell, "date-value"):
            _check_cell_count(repeat_count)
            yield from ((column + offset, text) for offset in range(repeat_count))
        column += repeat_count
