"""replace_text."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs import Options
from mcp_server_fs.domain.ports import FileAttributes
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details, get_error_kind

TREE = {
    "/p/a.py": "old = old + 1\r\nolder = 2\r\n",
    "/p/sub/b.py": "\ufeffold",
    "/p/c.md": "old\n",
    "/p/build/d.py": "old\n",
    "/p/.gitignore": "build\n",
    "/p/secret.py": "old\n",
}


def make_service(files=TREE):
    return memory_service(files, Options(roots=["/p"], deny=["secret*"], history_days=1))


def replace_in_text(text, pattern, replacement, **options):
    service = memory_service({"f": text})
    result = service.replace_text("f", pattern, replacement, **options)
    assert not result.failed or result.error.kind == "no_match", result.data
    return service.fs.snapshot()["/f"].decode()


def test_replace_text_changes_selected_files_as_one_undoable_change():
    service = make_service()
    original_snapshot = service.fs.snapshot()
    preview = assert_success(service.replace_text(".", "old", "new", glob="*.py", dry_run=True, include_diff=True))
    assert "+newer = 2\r\n" in preview["diff"]["content"]
    assert service.fs.snapshot() == original_snapshot

    reply = assert_success(service.replace_text(".", "old", "new", glob="*.py", whole_word=True, expected_count=3))
    assert {each["path"]: each["replacements"] for each in reply["operations"]} == {"/p/a.py": 2, "/p/sub/b.py": 1}
    changed_files = {"/p/a.py": b"new = new + 1\r\nolder = 2\r\n", "/p/sub/b.py": "\ufeffnew".encode()}
    assert service.fs.snapshot() == original_snapshot | changed_files
    assert_success(service.undo(reply["change_id"]))
    assert service.fs.snapshot() == original_snapshot


@pytest.mark.parametrize(
    ("pattern", "expected_count", "expected_kind"),
    [("old", 2, "ambiguous"), ("old", 9, "no_match"), ("o.d", None, "no_match")],
)
def test_replace_text_with_unexpected_count_changes_nothing(pattern, expected_count, expected_kind):
    service = make_service()
    assert get_error_kind(service.replace_text(".", pattern, "x", expected_count=expected_count)) == expected_kind
    assert service.fs.snapshot() == make_service().fs.snapshot()


@pytest.mark.parametrize("literal", [True, False])
def test_replace_text_names_each_matching_file_that_it_skips(literal):
    files = {
        "ok": "old",
        "binary": b"old\0",
        "latin": b"old \xe9",
        "wide": "old".encode("utf-16"),
        "fixed": "old",
        "other": b"\0",
    }
    service = memory_service(files | {"locked": "old"})
    service.fs.deny("locked")
    service.fs.set_attributes("/fixed", FileAttributes(0o444))
    reply = assert_success(service.replace_text("/", "old", "new", literal=literal))
    assert set(reply["skipped"]) == {"/binary", "/latin", "/wide", "/fixed", "/locked"}
    assert reply["summary"]["files_updated"] == 1


@pytest.mark.parametrize(
    ("text", "pattern", "replacement", "options", "expected"),
    [
        ("a.b a+b", "a.b", r"\1$1", {}, r"\1$1 a+b"),
        ("x\r\ny\r\n", "x\ny", "1\n2\n3", {}, "1\r\n2\r\n3\r\n"),
        ("Éa éA", "éa", "x", {"ignore_case": True}, "x x"),
        ("заказ заказы _заказ", "заказ", "x", {"whole_word": True}, "x заказы _заказ"),
        ("f(a, b)\r\n", r"f\((\w), (?P<second>\w)\)$", r"g(\g<second>,\n\1)", {"literal": False}, "g(b,\r\na)\r\n"),
        ("заказ заказы", r"\b(з)аказ\b", r"\1", {"literal": False}, "з заказы"),
        ("foo foobar", "foo|foobar", "x", {"literal": False, "whole_word": True}, "x x"),
        ("\ufeffa\n\nb", "^", "# ", {"literal": False}, "\ufeff# a\n# \n# b"),
        ("cost", "cost", r"\$5 $5", {"literal": False}, "$5 $5"),
    ],
)
def test_replace_text_gives_expected_text(text, pattern, replacement, options, expected):
    assert replace_in_text(text, pattern, replacement, **options) == expected


@pytest.mark.parametrize(
    ("pattern", "replacement"), [("(a)", "$1"), ("(a)", r"\2"), ("(?=a)", ""), ("a\nb", ""), ("", "x")]
)
def test_replace_text_rejects_invalid_regex_or_template(pattern, replacement):
    result = memory_service({"f": "a"}).replace_text("f", pattern, replacement, literal=False)
    assert get_error_details(result)["kind"] == "invalid_argument"


@given(
    lines=st.lists(st.tuples(st.text("ab é中0<_", max_size=8), st.sampled_from(["\n", "\r\n"])), max_size=6),
    pattern=st.sampled_from([r"(a)b?", r"\b(\w)", r"(é+)\b", r"^(.)", r"([0<])$", r"(\W)\B", r"(中)|b"]),
)
def test_regex_replacement_equals_python_substitution_of_each_line(lines, pattern):
    expected = "".join(re.sub(pattern, r"[\1]", line) + ending for line, ending in lines)
    assert replace_in_text("".join(map("".join, lines)), pattern, r"[\1]", literal=False) == expected


def test_replace_with_expected_count_of_zero_is_refused():
    service = memory_service({"a.txt": "old"})
    assert service.replace_text("a.txt", "old", "new", expected_count=0).error.kind == "invalid_argument"
    assert service.fs.snapshot() == {"/a.txt": b"old"}
