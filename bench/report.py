"""Format results as Markdown tables, and the comparison's speedups as an SVG chart."""

import math
from collections.abc import Callable
from html import escape
from typing import NamedTuple

from bench.comparison import REFERENCE_BASELINE

_CHART_TITLE = "Speedup: the baseline's time divided by this server's. Blue is faster; orange is slower."
_CHART_WIDTH = 884
_AXIS_TICKS = (0.25, 0.5, 1, 2, 4, 8, 16)
_AXIS_ORIGIN_X = 500
_PIXELS_PER_DOUBLING = 62
_NAME_RIGHT_X = 318
_HEADER_HEIGHT = 56
_ROW_HEIGHT = 24
_FASTER_COLOR = "#2a78b5"
_SLOWER_COLOR = "#d98a2b"


class Table(NamedTuple):
    headings: list[str]
    format_cells: Callable  # Takes one result, and returns a string for each heading.


def format_number(value):
    """Format value with three significant digits, but with at most two decimals and all of its integer digits."""
    if value >= 100:
        return f"{value:.0f}"
    if value >= 1:
        return f"{value:#.3g}"
    return f"{value:.2f}"


def format_row(cells):
    return f"| {' | '.join(cells)} |"


def format_header(headings):
    return f"{format_row(headings)}\n{'|---' * len(headings)}|"


def _format_comparison_cells(result):
    return [
        result.name,
        result.baseline,
        format_number(result.server_ms),
        format_number(result.baseline_ms),
        format_number(result.speedup),
        f"{result.server_peak_mb:.0f} (+{result.server_growth_mb:.0f})",
        "" if result.baseline_peak_mb is None else f"{result.baseline_peak_mb:.0f}",
    ]


def _format_measurement_cells(measurement):
    return [measurement.name, f"{format_number(measurement.value)} {measurement.unit}"]


def _format_interface_cells(result):
    time_cells = [
        f"{format_number(times.typical_input_ms)} / {format_number(times.large_input_ms)}"
        for times in (result.library, result.stdio, result.http)
    ]
    return [f"`{result.tool_name}`", result.typical_input, *time_cells]


def _format_worst_case_cells(result):
    return [result.name, format_number(result.small_input_ms), format_number(result.large_input_ms)]


def _format_job_cells(result):
    """Each peer's figure is followed by this server's, as a fraction of it."""
    cells = [result.name]
    for field_name in ("call_count", "char_count"):
        cells.append(f"{getattr(result.current, field_name):,}")
        cells += [_format_peer_cell(each, field_name) for each in (result.previous, result.reference)]
    return cells


def _format_peer_cell(comparison, field_name):
    if comparison is None:
        return "cannot"
    peer_count = getattr(comparison.peer, field_name)
    return f"{peer_count:,} ({getattr(comparison.current, field_name) / peer_count:.0%})" if peer_count else "0"


JOBS_TABLE = Table(["Job", "Calls", "0.3.0", "Reference", "Characters", "0.3.0", "Reference"], _format_job_cells)
COMPARISON_TABLE = Table(
    ["Workload", "Baseline", "Server, ms", "Baseline, ms", "Speedup", "Server peak, MB", "Baseline peak, MB"],
    _format_comparison_cells,
)
BASELINES_TABLE = Table(["Measurement", "Result"], _format_measurement_cells)
INTERFACES_TABLE = Table(
    ["Operation", "Typical input", "Library, ms", "stdio, ms", "HTTP, ms"], _format_interface_cells
)
WORST_CASES_TABLE = Table(["Input", "2 MB, ms", "20 MB, ms"], _format_worst_case_cells)


def _compute_x(speedup):
    return round(_AXIS_ORIGIN_X + _PIXELS_PER_DOUBLING * math.log2(speedup), 1)


def _render_tick(speedup, chart_height):
    x = _compute_x(speedup)
    color = "#555" if speedup == 1 else "#e4e4e4"
    return [
        f'<path d="M{x} 50V{chart_height - 8}" stroke="{color}"/>',
        f'<text x="{x}" y="44" text-anchor="middle">{speedup:g}×</text>',
    ]


def _render_bar(result, y):
    left_x = _compute_x(min(1, result.speedup))
    right_x = _compute_x(max(1, result.speedup))
    label = result.name if result.baseline == REFERENCE_BASELINE else f"{result.name} (vs {result.baseline})"
    color = _FASTER_COLOR if result.speedup >= 1 else _SLOWER_COLOR
    return [
        f'<text x="{_NAME_RIGHT_X}" y="{y + 12}" text-anchor="end">{escape(label)}</text>',
        f'<rect x="{left_x}" y="{y}" width="{right_x - left_x:.1f}" height="16" fill="{color}"/>',
        f'<text x="{_CHART_WIDTH - 12}" y="{y + 12}" text-anchor="end">{format_number(result.speedup)}×</text>',
    ]


def render_chart(results):
    """Return an SVG document with a bar for each ComparisonResult. The scale is logarithmic, and bars start at 1."""
    height = _HEADER_HEIGHT + _ROW_HEIGHT * len(results) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_CHART_WIDTH} {height}" style="font: 13px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="20" font-weight="bold">{_CHART_TITLE}</text>',
    ]
    for speedup in _AXIS_TICKS:
        lines += _render_tick(speedup, height)
    for index, result in enumerate(results):
        lines += _render_bar(result, _HEADER_HEIGHT + _ROW_HEIGHT * index)
    return "\n".join([*lines, "</svg>\n"])
