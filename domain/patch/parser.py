"""Detects the format of a patch, and parses it."""

from ..errors import make_limit_error
from ..limits import MAX_PATCH_CHARS
from .envelope_parser import is_begin_marker, parse_envelopes
from .model import FilePatch, make_patch_error
from .unified_parser import is_file_header, parse_unified_diff


def parse_patch(patch: str) -> list[FilePatch]:
    """Return the file patches of an envelope or a unified diff."""
    if len(patch) > MAX_PATCH_CHARS:
        raise make_limit_error("The patch's length in characters", len(patch), MAX_PATCH_CHARS, "Split it.")
    lines = patch.removeprefix("\ufeff").split("\n")
    if not any(line.strip() for line in lines):
        raise make_patch_error("EMPTY", "The patch is empty.", line=1)
    for index, line in enumerate(lines):
        is_envelope = is_begin_marker(line)
        if is_envelope or is_file_header(lines, index):
            if line.endswith("\r"):  # the patch itself was saved with CRLF
                lines = [line.removesuffix("\r") for line in lines]
            return parse_envelopes(lines, index) if is_envelope else parse_unified_diff(lines, index)
    raise make_patch_error(
        "PARSE_ERROR",
        "A patch must start with '*** Begin Patch' and end with '*** End Patch', or be a unified diff "
        "('--- a/path', '+++ b/path', then hunks).",
        line=1,
    )
