"""Property tests of edits, insertions, patches and diffs on generated text."""

import difflib
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mcp_server_fs import Options
from mcp_server_fs.adapters.re2_patterns import Re2PatternEngine
from mcp_server_fs.application.json_text import measure_json_string
from mcp_server_fs.domain.errors import FileError
from mcp_server_fs.domain.text.batch_edits import apply_to_candidate_regions
from mcp_server_fs.domain.text.edits import Edit, apply_edits
from mcp_server_fs.testing import memory_service
from tests.support.git import run_git
from tests.support.results import (
    assert_success,
    get_error_details,
    get_error_kind,
    make_edits,
    make_patch,
    to_compact_json,
)
from tests.support.strategies import BOM, fragments, generate_source_text, split_lines, texts

ENVELOPE_SYNTAX_LINES = [
    "*** Begin Patch",
    "*** End Patch",
    "*** Add File: g",
    "*** Update File: f",
    "*** Delete File: f",
    "*** Move to: g",
    "*** Move to: f/x",
    "*** End of File",
]
HUNK_HEADER_LINES = ["@@", "@@ a", "@@ -1 +1 @@", "@@ -0,0 +1 @@"]
DIFF_HEADER_LINES = [
    "diff --git a/f b/f",
    "diff --git",
    "--- a/f",
    "+++ b/f",
    "--- /dev/null",
    "+++ /dev/null",
    '--- "a/\\3',
    "rename from f",
    "rename to g",
    "copy from f",
    "new file mode 120000",
    "deleted file mode 100644",
    "new mode 100755",
    "Binary files a and b differ",
]
HUNK_BODY_LINES = ["\\ No newline at end of file", "-a", "+b", " a", "", "\r"]

patch_lines = st.text(max_size=8) | st.sampled_from(
    ENVELOPE_SYNTAX_LINES + HUNK_HEADER_LINES + DIFF_HEADER_LINES + HUNK_BODY_LINES
)
replace_all_edits = st.fixed_dictionaries(
    {"oldText": st.sampled_from(["a", "b\n", "\n", "d\n", "last"]), "newText": fragments, "replaceAll": st.just(True)}
)


class EditSequence(NamedTuple):
    content: bytes
    edits: list[Edit]


def normalize_newlines(text):
    return text.replace("\r\n", "\n")


def get_file_text(service):
    """Return the text of the file `f`, which every test here edits."""
    return service.fs.snapshot()["/f"].decode()


def make_unified_diff(old_text, new_text, context_line_count):
    lines = difflib.unified_diff(split_lines(old_text), split_lines(new_text), "a/f", "b/f", n=context_line_count)
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)


@st.composite
def generate_edit_sequence(draw):
    """Generate edits that may not match, match several times, span lines, or match the output of earlier edits."""
    words = st.sampled_from(["ab", "cd", "é", "xyz", "q", "ab\n", "\ncd", "q\r\n"])
    fillers = st.sampled_from(["", "\n", "\r\n", "-\n" * 30, "-\r\n" * 30, "-\n" * 7, BOM])
    edit_options = st.sampled_from([{}, {"replace_all": True}, {"occurrence": 1}, {"occurrence": 2}])
    original_text = "".join(draw(st.lists(st.one_of(words, fillers), min_size=3, max_size=14)))
    current_text = original_text
    edits = []
    for _ in range(draw(st.integers(1, 4))):
        offset = draw(st.integers(0, len(current_text)))
        old_text = draw(st.one_of(words, st.just(normalize_newlines(current_text[offset : offset + 6]))))
        new_text = draw(st.one_of(words, st.just("")))
        edits.append(Edit(old_text.encode(), new_text.encode(), **draw(edit_options)))
        current_text = current_text.replace(old_text, new_text, 1)
    return EditSequence(original_text.encode(), edits)


@given(texts, texts, fragments, fragments)
def test_edit_file_preserves_text_outside_match_and_is_undoable(prefix, suffix, old_fragment, new_fragment):
    old_text = f"<{old_fragment}>"
    new_text = f"[{normalize_newlines(new_fragment)}]"
    assume("\r\n" not in normalize_newlines(old_text + new_fragment))
    service = memory_service({"f": prefix + old_text + suffix}, Options(history_days=1))
    reply = assert_success(service.edit_file("f", make_edits(normalize_newlines(old_text), new_text)))
    edited_text = get_file_text(service)
    assert edited_text.startswith(prefix + "[")
    assert edited_text.endswith("]" + suffix)
    assert normalize_newlines(edited_text[len(prefix) : len(edited_text) - len(suffix)]) == new_text
    assert_success(service.undo(reply["change_id"]))
    assert get_file_text(service) == prefix + old_text + suffix


@given(texts, fragments.map(normalize_newlines))
def test_edit_file_succeeds_only_when_match_is_unique(text, old_text):
    assume(old_text and "\r" not in old_text)
    service = memory_service({"f": text})
    match_count = len(re.findall(f"(?={re.escape(old_text)})", normalize_newlines(text)))
    result = service.edit_file("f", make_edits(old_text, "X"))
    if match_count == 1:
        assert normalize_newlines(get_file_text(service)) == normalize_newlines(text).replace(old_text, "X")
    else:
        assert get_error_kind(result) == ("ambiguous" if match_count else "no_match")
        assert get_file_text(service) == text


@given(generate_source_text(), st.integers(0, 20))
def test_insert_file_adds_only_one_line_with_nearest_line_ending(text, line_index):
    lines = split_lines(text)
    assume(line_index < len(lines))
    service = memory_service({"f": BOM + text})
    assert_success(service.insert_file("f", "new\n", line=line_index + 1))
    nearest_terminated_line = next((line for line in reversed(lines[: line_index + 1]) if line.endswith("\n")), "\n")
    lines.insert(line_index, "new\r\n" if nearest_terminated_line.endswith("\r\n") else "new\n")
    assert get_file_text(service) == BOM + "".join(lines)


@given(generate_source_text(), generate_source_text(), st.integers(1, 3))
def test_apply_patch_of_unified_diff_produces_new_text(old_text, new_text, context_line_count):
    assume(old_text != new_text)
    service = memory_service({"f": old_text})
    assert_success(service.apply_patch(make_unified_diff(old_text, new_text, context_line_count)))
    assert get_file_text(service) == new_text


@given(generate_source_text(["\n"]), generate_source_text(["\n"]), st.sampled_from(["\n", "\r\n"]), st.integers(0, 3))
def test_apply_patch_of_envelope_produces_new_text_with_original_line_ending(
    old_text, new_text, line_ending, context_line_count
):
    assume(old_text != new_text)
    old_text += "\n"
    new_text += "\n"
    service = memory_service({"f": old_text.replace("\n", line_ending)})
    hunk_lines = make_unified_diff(old_text, new_text, context_line_count).split("\n")[2:-1]
    assert_success(service.apply_patch(make_patch("*** Update File: f", *hunk_lines)))
    assert get_file_text(service) == new_text.replace("\n", line_ending)


@settings(max_examples=settings().max_examples // 2)
@given(generate_source_text(), st.lists(replace_all_edits, min_size=1, max_size=3))
def test_git_apply_of_returned_diff_reproduces_edit(text, edits):
    service = memory_service({"f": text})
    result = service.edit_file("f", edits, include_diff=True)
    assume(not result.failed and get_file_text(service) != text)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "f")
        path.write_bytes(text.encode())
        run_git(directory, "apply", "--whitespace=nowarn", stdin=result.data["diff"]["content"].encode())
        assert path.read_bytes().decode() == get_file_text(service)


@settings(max_examples=settings().max_examples * 5)
@given(
    st.sampled_from(["", "*** Begin Patch\n*** Update File: f\n", "diff --git a/f b/f\n", "--- a/f\n+++ b/f\n@@\n"]),
    st.lists(patch_lines, max_size=8),
)
def test_apply_patch_of_arbitrary_text_never_returns_internal_error(header, lines):
    patch = header + "\n".join(lines)
    if header.startswith("*** Begin Patch"):
        patch += "\n*** End Patch"
    service = memory_service({"f": "a\nb\n"})
    result = service.apply_patch(patch)
    if result.failed:
        assert get_error_details(result)["code"] != "PATCH_INTERNAL_ERROR"
        assert service.fs.snapshot() == {"/f": b"a\nb\n"}
    else:
        assert result.data["operations"]


@settings(max_examples=settings().max_examples * 5)
@given(generate_edit_sequence())
def test_batched_edits_equal_sequential_edits(sequence):
    try:
        batched_result = apply_to_candidate_regions(sequence.content, sequence.edits, Re2PatternEngine())
    except FileError:
        return  # After an error, the caller falls back to sequential edits.
    if batched_result is None:
        return
    batched_revision, batched_replacement_count = batched_result
    expected_revision, expected_replacement_count = apply_edits(sequence.content, sequence.edits)
    assert batched_revision.new == expected_revision.new
    assert batched_revision.spans == expected_revision.spans
    assert batched_replacement_count == expected_replacement_count


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_edit_file_batches_many_edits_in_large_file_and_reports_correct_lines(line_ending):
    text = "".join(f"line {number};{line_ending}" for number in range(100_000))
    replacements = {f"line {number};\n": f"{number}\nnew\n" for number in range(0, 100_000, 5000)}
    domain_edits = [Edit(old_text.encode(), new_text.encode()) for old_text, new_text in replacements.items()]
    assert apply_to_candidate_regions(text.encode(), domain_edits, Re2PatternEngine())

    service = memory_service({"f": text})
    edits = [{"oldText": old_text, "newText": new_text} for old_text, new_text in replacements.items()]
    ambiguity_error = get_error_details(service.edit_file("f", edits + make_edits("line 9999", "")))
    assert ambiguity_error["lines"][:2] == [10002, 100011]

    assert_success(service.edit_file("f", edits))
    expected_text = text
    for old_text, new_text in replacements.items():
        expected_text = expected_text.replace(old_text.replace("\n", line_ending), new_text.replace("\n", line_ending))
    assert get_file_text(service) == expected_text


@given(st.text(st.characters(max_codepoint=200) | st.characters()))
def test_json_length_equals_serialized_length_without_quotes(text):
    assert measure_json_string(text) == len(to_compact_json(text)) - 2
