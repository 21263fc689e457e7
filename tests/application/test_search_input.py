"""Globs, patterns and paths as models type them, and the explanations of an empty result."""

import random
import sys
import unicodedata

import pytest

from mcp_server_fs import Options, core
from mcp_server_fs.domain.cancellation import CancellationToken, current_token
from mcp_server_fs.domain.files import search
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.git import run_git
from tests.support.results import assert_success, collect_pages, get_error_details, get_error_kind

DECOMPOSED_NAME = unicodedata.normalize("NFD", "café.md")
PROJECT_PATHS = [
    "README.MD",
    "a,b.txt",
    "app/[team]/[id].js",
    "app/[team]/page.tsx",
    DECOMPOSED_NAME,
    "src/a.test.ts",
    "src/a.ts",
    "src/lib/b.js",
    "{{name}}/c.py",
]
PROJECT_FILES = dict.fromkeys(PROJECT_PATHS, "x\n")
SLOW_PATTERN = "[0-7][0-9a-f]{200}[yz]"  # it has no required literal, and too many states for RE2's DFA


def get_warnings(result):
    return " ".join(assert_success(result).get("warnings", []))


def search_lines(content, pattern, **arguments):
    matches = assert_success(memory_service({"f": content}).search_text("/", pattern, **arguments))["matches"]
    return matches.get("f", [])


def make_hex_line(byte_count):
    return random.Random(0).randbytes(byte_count // 2).hex() + "\n"


@pytest.mark.parametrize(
    ("glob", "expected_paths"),
    [
        ("app/[team]/*.tsx", ["app/[team]/page.tsx"]),
        (r"app\[team]\*.tsx", ["app/[team]/page.tsx"]),
        ("[id].[jt]s", ["app/[team]/[id].js"]),
        ("*.tsx, *.py", ["app/[team]/page.tsx", "{{name}}/c.py"]),
        ("*.{ts,py},!*.test.ts", ["src/a.ts", "{{name}}/c.py"]),
        ("!src,!app/,!*.{md,MD,txt}", ["{{name}}/c.py"]),
        ("a,b.txt", ["a,b.txt"]),
        ("{{name}}/*.{py}", ["{{name}}/c.py"]),
        (r"src\**\*.js", ["src/lib/b.js"]),
        ("lib", ["src/lib/b.js"]),
        ("{src/lib,missing}", ["src/lib/b.js"]),
        ("src/*", ["src/a.test.ts", "src/a.ts"]),
        ("café.*", [DECOMPOSED_NAME]),
        ("caf?.md", [DECOMPOSED_NAME]),
    ],
)
def test_search_files_and_search_text_select_same_files_for_glob(glob, expected_paths):
    service = memory_service(PROJECT_FILES)
    assert assert_success(service.search_files(pattern=glob))["files"] == expected_paths
    assert assert_success(service.search_text(pattern="x", glob=glob, output="files"))["files"] == expected_paths


def test_search_text_searches_content_of_directories_when_glob_ends_in_slash():
    reply = assert_success(memory_service(PROJECT_FILES).search_text(pattern="x", glob="l*/", output="files"))
    assert reply["files"] == ["src/lib/b.js"]


def test_search_files_with_ignore_case_matches_any_case():
    reply = assert_success(memory_service(PROJECT_FILES).search_files("/", "readme.md,SRC/LIB/*", ignore_case=True))
    assert reply["files"] == ["README.MD", "src/lib/b.js"]


@pytest.mark.parametrize(("deny_glob", "path"), [("app/[team]", "app/[team]/page.tsx"), ("*.{py}", "{{name}}/c.py")])
def test_deny_glob_matches_literal_brackets_and_single_choice_braces(deny_glob, path):
    assert get_error_kind(memory_service(PROJECT_FILES, Options(deny=[deny_glob])).read_file(path)) == "denied"


@pytest.mark.parametrize("tool_name", ["search_files", "search_text"])
def test_search_requires_pattern_but_not_path(tool_name):
    service = memory_service(PROJECT_FILES)
    [schema] = [operation.schema for operation in service.operations() if operation.name == tool_name]
    assert schema["required"] == (["pattern"] if tool_name == "search_text" else [])
    assert "default" not in schema["properties"]["pattern"]
    assert "requires pattern" in get_error_details(service.call(tool_name, {"path": "src"}))["message"]


def test_list_directory_defaults_to_base_directory():
    assert assert_success(memory_service({"a": ""}).list_directory())["entries"] == [["a", "file", 0]]


@pytest.mark.parametrize(
    ("pattern", "arguments", "expected_lines"),
    [
        (r"\bзаказ\b", {}, ["1:мой заказ."]),
        ("ЗАКАЗ", {"whole_word": True, "ignore_case": True}, ["1:мой заказ."]),
        (r"\bcaf\b", {}, []),
        (r"^\w+\s\d$", {}, ["3:café\u00a0٣"]),
        (r"caf\u00e9", {}, ["3:café\u00a0٣"]),
        (r"\ud83d\ude00", {}, ["4:😀 f(x)"]),
        ("f(x)", {"literal": True, "whole_word": True}, ["4:😀 f(x)"]),
        (r"\r$", {}, ["2:заказы"]),
        (r"ы\r?$", {}, ["2:заказы"]),
        (r"ы[^\r\n]*$", {}, ["2:заказы"]),
        (r"^за.*[^\r]$", {}, []),
        ("café", {"before": 1}, ["2-заказы", "3:café\u00a0٣"]),
        ("café", {"context": 2, "before": 0}, ["3:café\u00a0٣", "4-😀 f(x)"]),
        ("мой", {"after": 1}, ["1:мой заказ.", "2-заказы"]),
    ],
)
def test_search_text_returns_expected_lines_of_unicode_text(pattern, arguments, expected_lines):
    assert search_lines("мой заказ.\nзаказы\r\ncafé\u00a0٣\n😀 f(x)", pattern, **arguments) == expected_lines


@pytest.mark.parametrize("pattern", [r"a\nb", r"a\r\n", r"a[\r\n]+b", r"a\u000a"])
def test_search_text_rejects_pattern_that_needs_line_break(pattern):
    assert "never matches" in get_error_details(memory_service({"f": "a\nb"}).search_text("/", pattern))["message"]


def test_search_text_truncates_long_line_around_unicode_word():
    [line] = search_lines("заказы " * 200 + "заказ!" + " заказы" * 200, r"\bзаказ\b")
    assert "заказ!" in line


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "gbk", "utf-8-sig"])
@pytest.mark.parametrize("filler_count", [0, 100_000])
def test_search_text_decodes_files_with_encoding(encoding, filler_count):
    content = ("文本\r\n" * filler_count + "订单\r\n").encode(encoding)
    assert search_lines(content, "^订单$", encoding=encoding) == [f"{filler_count + 1}:订单"]


def test_search_text_searches_named_file_that_is_ignored_and_contains_nul():
    service = memory_service({".git": None, ".gitignore": "*.log", "a.log": b"\0\0\0\nERROR\n"})
    assert assert_success(service.search_text("a.log", "ERROR"))["matches"] == {"a.log": ["2:ERROR"]}


@pytest.mark.parametrize(
    "ignore_files",
    [{".gitignore": "out/\n*.js"}, {".gitignore": "out/*"}, {".gitignore": "out/**"}, {"out/.gitignore": "*"}],
)
@pytest.mark.parametrize("path", ["out", "out/lib"])
def test_search_text_searches_named_directory_that_is_ignored(ignore_files, path):
    service = memory_service({".git": None, "out/lib/a.js": "needle", **ignore_files})
    assert list(assert_success(service.search_text(path, "needle"))["matches"].values()) == [["1:needle"]]
    assert assert_success(service.search_text("/", "needle"))["matches"] == {}


def test_search_files_applies_exclude_file_of_main_repository_in_worktree(working_directory):
    create_files(working_directory, {"main/a": ""})
    run_git("main", "init")
    run_git("main", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "a")
    run_git("main", "worktree", "add", "../linked")
    create_files(working_directory, {"main/.git/info/exclude": "*.tmp\n", "linked/a.tmp": "", "linked/b": ""})
    assert assert_success(core.search_files("linked", "*"))["files"] == ["linked/b"]


def test_search_files_applies_gitignore_of_40000_lines():
    rules = [f"generated/file{index}.txt" if index % 2 else f"*.ext{index}" for index in range(40_000)]
    files = dict.fromkeys(["a.ext0", "b.ext0", "c.ext39998", "generated/file1.txt", "generated/file2.txt"], "")
    service = memory_service({".gitignore": "\n".join([*rules, "!b.ext0"]), **files})
    assert assert_success(service.search_files("/", "*"))["files"] == [".gitignore", "b.ext0", "generated/file2.txt"]


@pytest.mark.parametrize(
    ("files", "arguments", "expected_text"),
    [
        ({"a.py": "x"}, {"pattern": "x", "glob": "*.js"}, "selects no file"),
        ({"a.py": "x"}, {"pattern": "x", "glob": "*.PY"}, "in another case it matches `a.py`"),
        ({"a/src/b.py": "x"}, {"pattern": "x", "glob": "src/*.py"}, "pass `**/src/*.py`"),
        ({"src/b.py": "x"}, {"path": "src", "pattern": "x", "glob": "src/*.py"}, "pass `**/*.py`"),
        ({"a": "f(x)"}, {"pattern": "f(x)"}, "literal=true"),
        ({"a": "foo"}, {"pattern": "foo|bar", "literal": True}, "literal=false"),
        ({"a": "foo"}, {"pattern": r"foo\|bar"}, "Pass `foo|bar`"),
        ({"a": "abab"}, {"pattern": r"\(ab\)\{2\}"}, "Pass `(ab){2}`"),
        ({".gitignore": "out/", "out/a": "x"}, {"pattern": "x"}, "(`out/`). Pass include_ignored=true"),
        ({"a.bin": b"\0x"}, {"pattern": "x"}, "Binary files were skipped (`a.bin`)"),
        ({"a": "xy".encode("utf-16")}, {"path": "a", "pattern": "xy"}, "not UTF-8 text (`a`)"),
        ({"a": "café".encode("cp1252")}, {"pattern": "café"}, "not UTF-8 text (`a`)"),
    ],
)
def test_search_text_explains_empty_result(files, arguments, expected_text):
    assert expected_text in get_warnings(memory_service(files).search_text(**arguments))


@pytest.mark.parametrize("pattern", ["missing", "f(y)", r"a\|b", "x"])
def test_search_text_has_no_warning_without_likely_cause(pattern):
    assert get_warnings(memory_service({"a": "f(x)"}).search_text("/", pattern)) == ""


def test_empty_search_names_only_symlinks_that_can_be_searched():
    service = memory_service({"data/a.py": "x", "secret/b.py": "x", "work": None}, Options(deny=["secret*"]))
    for target, name in [("/data", "shared"), ("/secret", "other"), ("/data", "secret-link"), ("/missing", "broken")]:
        service.fs.symlink(target, f"/work/{name}")
    assert "not followed (`shared`)" in get_warnings(service.search_text("work", "x"))
    assert "not followed (`shared`)" in get_warnings(service.search_files("work", "*.py"))


def test_results_prefix_leading_tilde_with_current_directory(working_directory):
    create_files(working_directory, {"~/.config": "x"})
    assert [entry[0] for entry in assert_success(core.list_directory(depth=2))["entries"]] == ["./~", "./~/.config"]
    assert assert_success(core.search_files("./~", "*"))["files"] == ["./~/.config"]
    assert assert_success(core.search_text(pattern="x"))["matches"] == {"./~/.config": ["1:x"]}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot delete the working directory")
def test_search_accepts_absolute_path_after_working_directory_is_deleted(working_directory):
    create_files(working_directory.parent, {"other/a": "x"})
    working_directory.rmdir()
    path = working_directory.parent / "other"
    assert assert_success(core.list_directory(path))["entries"] == [["a", "file", 1]]
    assert assert_success(core.search_text(path, "x"))["matches"] == {"a": ["1:x"]}


@pytest.mark.parametrize("arguments", [{"output": "counts"}, {"context": 1}])
def test_search_text_reports_line_that_exceeds_deadline_and_resumes_after_it(monkeypatch, arguments):
    monkeypatch.setattr(search, "MIN_LINE_SCAN_SECONDS", -1)
    service = memory_service({"f": make_hex_line(2_000_000)}, Options(walk_seconds=0))
    replies = []

    def call_and_record(**kwargs):
        result = service.search_text("f", SLOW_PATTERN, **kwargs)
        replies.append(result.data)
        return result

    collect_pages(call_and_record, "truncated", **arguments)
    reply = next(reply for reply in replies if "skipped" in reply)
    assert reply["truncated"]
    assert reply["skipped"] == {"line_timeout": 1}
    assert "timed out" in reply["warnings"][0]


def test_search_text_stops_inside_long_line_on_cancellation(monkeypatch):
    service = memory_service({"f": make_hex_line(2_000_000)})
    token = CancellationToken()
    scan_block = search.TextSearcher._scan_block

    def cancel_and_scan_block(*arguments):
        token.cancelled = True
        scan_block(*arguments)
        raise AssertionError("the scan ignored the cancellation")

    monkeypatch.setattr(search.TextSearcher, "_scan_block", cancel_and_scan_block)
    reset_token = current_token.set(token)
    try:
        assert get_error_kind(service.search_text("f", SLOW_PATTERN)) == "cancelled"
    finally:
        current_token.reset(reset_token)
