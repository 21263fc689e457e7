"""The display of spreadsheet values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs.adapters.documents.number_formats import compile_number_format

ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        ("General", 12.0, "12"),
        ("0.00", 2.675, "2.68"),
        ("0.00", -0.004, "0.00"),
        ("0.0#", 1.5, "1.5"),
        ("#,##0.00\\ [$€-407]", -1234.567, "-1,234.57 €"),
        ("#,##0.00_);[Red](#,##0.00)", -1234.567, "(1,234.57)"),
        (ACCOUNTING, 1234.5, "$1,234.50"),
        (ACCOUNTING, 0, "$-"),
        ("0.0%", 0.125, "12.5%"),
        ("00000", 501, "00501"),
        ("[<=9999999]###-####;(###) ###-####", 5551234567, "(555) 123-4567"),
        ('0.0,,"M"', 2_550_000, "2.6M"),
        ("0.00E+00", 0.999999, "1.00E+00"),
        ("##0.0E+0", 45366.75, "45.4E+3"),
        ("# ?/?", 2.675, "2 2/3"),
        ("# ?/8", 0.5, "4/8"),
        ("dd.mm.yy", 45366, "15.03.24"),
        ("dddd, mmmm d", 45366, "Friday, March 15"),
        ("[$-409]d-mmm-yy;@", 45366, "15-Mar-24"),
        ("yyyy/mm/dd hh:mm", 45366.76, "2024/03/15 18:14"),
        ("h:mm AM/PM", 0.75, "6:00 PM"),
        ("[h]:mm", 1.5, "36:00"),
        ("mm:ss.0", 0.004, "05:45.6"),
        ("yyyy-mm-dd", 1, "1900-01-01"),
        ("yyyy-mm-dd", -1235, "1896-08-12"),
        ("yyyy-mm-dd", 5551234567, "5551234567"),
        ('[$-411]ggge"年"m"月"d"日"', 45366, "2024-03-15"),
    ],
)
def test_number_format_displays_value(code, value, expected):
    assert compile_number_format(code, False)(value) == expected


def test_date_format_uses_1904_epoch_of_workbook():
    assert compile_number_format("yyyy-mm-dd", True)(43904) == "2024-03-15"


@given(st.text('0#?.,%/E+-;"\\[]<=1ymdhs@_* ', max_size=12), st.floats())
def test_any_format_code_displays_any_value_as_text(code, value):
    assert isinstance(compile_number_format(code, False)(value), str)
