"""Edits with filler values, with other tools' field names, and in encodings that have two codes for a character."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details, make_edits


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit_file", {"edits": make_edits("a", "a\nb", occurrence=0)}),
        ("edit_file", {"edits": make_edits("a", "a\nb", occurrence="0", replaceAll=True)}),
        ("edit_file", {"edits": [{"old_text": "a", "new_string": "a\nb", "replace_all": False}]}),
        ("insert_file", {"text": "b\n", "line": 0, "at_end": True, "occurrence": 0}),
        ("insert_file", {"text": "b\n", "line": 0, "after": "a\n", "occurrence": 0}),
    ],
)
def test_call_with_filler_zero_or_field_alias_changes_file(tool, arguments):
    service = memory_service({"f": "a\n"})
    assert_success(service.call(tool, {"path": "f", **arguments}))
    assert service.fs.snapshot()["/f"] == b"a\nb\n"


def test_insert_file_with_line_zero_as_only_position_suggests_line_one():
    assert "line=1" in get_error_details(memory_service({"f": "a\n"}).insert_file("f", "b\n", line=0))["message"]


# U+2252 is both 87 90 and 81 E0, and U+7E8A is both ED 40 and FA 5C.
cp932_texts = st.lists(
    st.sampled_from([b"\x87\x90", b"\x81\xe0", b"\xed\x40", b"\xfa\x5c", b"\xb1", b"a", b"\r\n"])
).map(b"".join)


@given(cp932_texts, cp932_texts, cp932_texts)
def test_edit_file_in_cp932_preserves_duplicate_codes_outside_change(prefix, context, suffix):
    service = memory_service({"f": prefix + b"<" + context + b"X>" + suffix + b"Z"})
    quoted = context.decode("cp932")
    edits = make_edits(f"<{quoted}X>", f"<{quoted}日本>") + make_edits("Z", "")
    assert_success(service.edit_file("f", edits, encoding="cp932"))
    assert service.fs.snapshot()["/f"] == prefix + b"<" + context + "日本>".encode("cp932") + suffix
