"""Reads the cells of an XLSX workbook one row at a time, so that memory grows only with their text."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element, fromstring

from .number_formats import NumberFormatter, compile_number_format, get_builtin_format
from .packages import get_attribute, iter_elements

_ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")


class XlsxWorkbook:
    """`sheet_names` has the names of the sheets, in order."""

    def __init__(self, package: zipfile.ZipFile) -> None:
        self._package = package
        workbook = fromstring(package.read("xl/workbook.xml"))
        relationships = fromstring(package.read("xl/_rels/workbook.xml.rels"))
        part_by_id = {each.get("Id"): _resolve_target(each) for each in relationships}
        part_by_type = {posixpath.basename(each.get("Type", "")): _resolve_target(each) for each in relationships}
        sheets = workbook.findall("{*}sheets/{*}sheet")
        self.sheet_names = [sheet.get("name", "") for sheet in sheets]
        self._sheet_parts = [part_by_id.get(get_attribute(sheet, "id")) for sheet in sheets]
        self._shared_strings: list[str] = []
        if (part_name := part_by_type.get("sharedStrings", "")) in package.namelist():
            self._shared_strings = [_get_string(element) for element in iter_elements(package, part_name, "si")]
        uses_1904_dates = any(each.get("date1904") in ("1", "true") for each in workbook.iterfind("{*}workbookPr"))
        self._general_formatter = compile_number_format(None, uses_1904_dates)
        self._formatter_by_style: dict[str, NumberFormatter] = {}
        if (part_name := part_by_type.get("styles", "")) in package.namelist():
            self._formatter_by_style = _compile_styles(fromstring(package.read(part_name)), uses_1904_dates)

    def iter_rows(self, sheet_index: int) -> Iterator[dict[int, str]]:
        """Yield each row's cells that are not empty, by column index."""
        part_name = self._sheet_parts[sheet_index]
        for row in iter_elements(self._package, part_name, "row") if part_name else ():
            namespace = row.tag.removesuffix("row")
            cells = {}
            column = 0
            for cell in row:
                reference = cell.get("r")
                column = _get_column_number(reference.rstrip("0123456789")) if reference else column + 1
                if len(cell) and (text := self._format_cell(cell, namespace)):
                    cells[column] = text
            yield cells

    def _format_cell(self, cell: Element, namespace: str) -> str:
        value_type = cell.get("t", "n")
        value = cell.findtext(namespace + "v")
        if value_type == "inlineStr":
            return "".join(map(_get_string, cell.findall(namespace + "is")))
        if not value:  # a library that writes formulas does not calculate them
            formula = cell.findtext(namespace + "f")
            return f"={formula}" if formula and (value is None or value_type != "str") else ""
        if value_type == "n":
            return self._formatter_by_style.get(cell.get("s", "0"), self._general_formatter)(float(value))
        if value_type == "s":
            return self._shared_strings[int(value)]
        if value_type == "b":
            return "TRUE" if value in ("1", "true") else "FALSE"
        return value


def _resolve_target(relationship: Element) -> str:
    return posixpath.normpath(posixpath.join("/xl", relationship.get("Target", ""))).lstrip("/")


def _compile_styles(styles: Element, uses_1904_dates: bool) -> dict[str, NumberFormatter]:
    codes = {each.get("numFmtId"): each.get("formatCode") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    format_ids = [style.get("numFmtId", "0") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {
        str(index): compile_number_format(codes.get(format_id) or get_builtin_format(int(format_id)), uses_1904_dates)
        for index, format_id in enumerate(format_ids)
    }


def _get_string(element: Element) -> str:
    """Return a plain or a rich string, without its phonetic guides."""
    text = "".join(
        (child.text if child.tag.endswith("}t") else child.findtext("{*}t")) or ""
        for child in element
        if child.tag.endswith(("}t", "}r"))
    )
    return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)


@cache
def _get_column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
