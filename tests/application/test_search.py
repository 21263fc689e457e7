"""list_directory, search_files and search_text: globs, ignore rules, patterns and pagination."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_server_fs import Options, core
from mcp_server_fs.domain.cancellation import CancellationToken, current_token
from mcp_server_fs.domain.files import search
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.git import run_git
from tests.support.platforms import requires_fifos, requires_posix_names
from tests.support.results import assert_success, collect_pages, get_error_details, get_error_kind, to_compact_json

GLOB_FILES = dict.fromkeys(["a.py", "a-b.py", "a/x.py", "a/y.js", "a/deep/z.ts", ".dotfile.py", "é.py", "[id].js"], "")
SOURCE_FILES = {"a.py": "\ufeffdef f(x):\r\n\treturn X\r\rstill two\r\n\r\nf(x)", "b.md": "f(x)\nf(x)\n"}
PAGINATED_FILES = {f'd{index % 7}/s"{index % 3}/f{index}': 'a\n"foo"\nb\nc\nd\nfoo\n' for index in range(150)}

GITIGNORE_PATTERNS = [
    "*",
    "*/",
    "**",
    "a",
    "a/",
    "/a",
    "a/*",
    "a/**",
    "a/**/",
    "**/b",
    "a/**/c.log",
    "*.log",
    "b/",
    "a/b",
    "?",
    "[ab]",
    "[!a]",
    "é",
    "??",
    "c.*",
    "\\#x",
    "#x",
    "x y",
    "x y  ",
    "*.LOG",
    "[[:alpha:]]",
    "[",
    "a\\",
    "/*",
    "**/",
    "a/*/",
    "/",
    "c.log/",
    "*/b",
]
GITIGNORE_CANDIDATE_PATHS = [
    "a/b/c.log",
    "a/b/a",
    "a/c.log",
    "a/é",
    "b/a/b",
    "b/c.txt",
    "c.log",
    "é",
    "#x",
    "x y",
    "d/a/b/c.log",
]

gitignore_lines = st.builds(str.__add__, st.sampled_from(["", "", "!"]), st.sampled_from(GITIGNORE_PATTERNS))
gitignore_files = st.lists(gitignore_lines, max_size=4)


@requires_fifos
def test_list_directory_returns_sorted_entries_down_to_depth(working_directory):
    create_files(working_directory, {"b.txt": "12345", "a/inner": "1", "a/deep/nested": "", "empty": None})
    os.symlink("a", "link")
    os.mkfifo("pipe")
    other_entries = [["b.txt", "file", 5], ["empty", "directory"], ["link", "symlink", "a"], ["pipe", "other"]]
    assert assert_success(core.list_directory("."))["entries"] == [["a", "directory"], *other_entries]
    assert assert_success(core.list_directory(".", depth=2))["entries"] == [
        ["a", "directory"],
        ["a/deep", "directory"],
        ["a/inner", "file", 1],
        *other_entries,
    ]


def test_list_directory_rejects_file_and_missing_path(working_directory):
    create_files(working_directory, {"b.txt": "12345"})
    assert get_error_kind(core.list_directory("b.txt")) == "not_a_directory"
    assert get_error_kind(core.list_directory("missing")) == "not_found"


def test_search_files_returns_paths_relative_to_working_directory_when_inside_it(working_directory):
    create_files(working_directory.parent, {"work/src/a.py": "x", "other/b.py": "x"})
    inside_reply = assert_success(core.search_files("src", "*"))
    assert inside_reply["base"] == working_directory.as_posix()
    assert inside_reply["files"] == ["src/a.py"]
    outside_reply = assert_success(core.search_files("../other", "*"))
    assert outside_reply["base"] == (working_directory.parent / "other").as_posix()
    assert outside_reply["files"] == ["b.py"]


@pytest.mark.parametrize(
    ("pattern", "expected_paths"),
    [
        ("*.py", [".dotfile.py", "a-b.py", "a.py", "a/x.py", "é.py"]),
        ("./*.js", ["[id].js"]),
        ("a/*", ["a/x.py", "a/y.js"]),
        ("a/**", ["a/deep/z.ts", "a/x.py", "a/y.js"]),
        ("a/**/*.{js,ts}", ["a/deep/z.ts", "a/y.js"]),
        ("**/[xy].*", ["a/x.py", "a/y.js"]),
        (r"\[id\].js", ["[id].js"]),
        ("?.py", ["a.py", "a/x.py", "é.py"]),
        ("*/", ["a/", "a/deep/"]),
        pytest.param("*a" * 500 + "b", [], id="exponential backtracking"),
    ],
)
def test_search_files_returns_paths_that_match_glob(pattern, expected_paths):
    service = memory_service(GLOB_FILES | {"a" * 250: ""})
    assert assert_success(service.search_files("/", pattern))["files"] == expected_paths


def test_search_files_accepts_absolute_glob_under_path():
    assert assert_success(memory_service(GLOB_FILES).search_files("/a", "/a/*.py"))["files"] == ["x.py"]


@pytest.mark.parametrize("pattern", ["", "../*", "{a,b}" * 20, None])
def test_search_files_rejects_invalid_glob(pattern):
    assert get_error_kind(memory_service(GLOB_FILES).search_files("/", pattern)) == "invalid_argument"


def test_search_files_suggests_wildcards_when_literal_pattern_has_no_match():
    service = memory_service({"formatting.py": ""})
    assert "*format*" in assert_success(service.search_files("/", "format"))["warnings"][0]
    assert "warnings" not in assert_success(service.search_files("/", "formatting.py"))


def test_search_files_sorted_by_newest_preserves_order_across_pages():
    service = memory_service()
    names = [f"f{index * 7 % 50}" for index in range(50)]
    for name in names:
        service.fs.seed({name: ""})
    pages = collect_pages(service.search_files, "files", path="/", pattern="*", sort="newest", max_chars=300)
    assert len(pages) > 1
    assert [name for page in pages for name in page] == names[::-1]


@settings(max_examples=settings().max_examples // 2)
@given(gitignore_files, gitignore_files, gitignore_files, st.sampled_from(["\n", "\r\n"]))
def test_search_files_ignores_same_paths_as_git(root_rules, nested_rules, exclude_rules, line_ending):
    rules_by_path = {".gitignore": root_rules, "a/.gitignore": nested_rules, ".git/info/exclude": exclude_rules}
    with tempfile.TemporaryDirectory() as directory:
        run_git(directory, "init")
        create_files(directory, dict.fromkeys(GITIGNORE_CANDIDATE_PATHS, ""))
        create_files(directory, {path: line_ending.join(rules) for path, rules in rules_by_path.items()})
        expected_paths = run_git(directory, "ls-files", "-oz", "--exclude-standard").decode().split("\0")[:-1]
        assert assert_success(core.search_files(directory, "*"))["files"] == expected_paths
        expected_subpaths = [path.removeprefix("a/b/") for path in expected_paths if path.startswith("a/b/")]
        if expected_subpaths:
            assert assert_success(core.search_files(Path(directory, "a/b"), "*"))["files"] == expected_subpaths


def test_search_counts_skipped_files_and_includes_ignored_files_on_request():
    service = memory_service(
        {
            ".gitignore": "out/\n*.log",
            ".git/config": "x",
            "out/a": "x",
            "b.log": "x",
            "c": "x",
            "binary": b"x\0",
            "unreadable/d": "x",
        }
    )
    service.fs.deny("unreadable")
    service.fs.symlink("c", "/symlink")
    default_reply = assert_success(service.search_text("/", "x", output="files"))
    assert default_reply["files"] == ["c"]
    assert default_reply["skipped"] == {"ignored": 2, "binary": 1, "unreadable": 1, "not_regular": 1}
    unfiltered_reply = assert_success(service.search_text("/", "x", output="files", include_ignored=True))
    assert unfiltered_reply["files"] == [".git/config", "b.log", "c", "out/a"]
    assert assert_success(service.search_files("out", "*"))["files"] == ["a"]


def test_search_files_does_not_apply_outer_ignore_rules_in_nested_repository():
    service = memory_service({".gitignore": "*.py", "repo/.git": None, "repo/sub/a.py": ""})
    assert assert_success(service.search_files("/", "*.py"))["files"] == ["repo/sub/a.py"]
    assert assert_success(service.search_files("repo/sub", "*.py"))["files"] == ["a.py"]


@requires_posix_names
def test_search_text_and_read_file_accept_non_utf8_names(working_directory):
    name = os.fsdecode(b"caf\xe9")
    create_files(working_directory, {f"{name}/{name}": b"caf\xe9 x\n", ".gitignore": b"\xff\n"})
    assert assert_success(core.search_text(".", "x"))["matches"] == {f"{name}/{name}": ["1:caf\ufffd x"]}
    assert assert_success(core.read_file("caf\ufffd/caf\ufffd", encoding="cp1252"))["content"] == "café x\n"


@pytest.mark.parametrize(
    ("pattern", "arguments", "reply_key", "expected"),
    [
        (r"^def \w+\(x\):$", {}, "matches", {"a.py": ["1:def f(x):"]}),
        ("f(x)", {"literal": True, "output": "counts"}, "counts", {"a.py": 2, "b.md": 2}),
        ("f(x)", {"literal": True, "output": "files", "glob": "*.md"}, "files", ["b.md"]),
        ("return x", {}, "matches", {}),
        (
            "return x",
            {"ignore_case": True, "context": 1},
            "matches",
            {"a.py": ["1-def f(x):", "2:\treturn X\r\rstill two", "3-"]},
        ),
    ],
)
def test_search_text_returns_matches_in_requested_output_format(pattern, arguments, reply_key, expected):
    assert assert_success(memory_service(SOURCE_FILES).search_text("/", pattern, **arguments))[reply_key] == expected


def test_search_text_accepts_file_as_path():
    assert assert_success(memory_service(SOURCE_FILES).search_text("a.py", r"^f"))["matches"] == {"a.py": ["4:f(x)"]}


def test_search_text_truncates_long_line_around_match():
    service = memory_service({"f": "中" * 400_000 + "needle" + "文" * 9999})
    [line] = assert_success(service.search_text("f", "needle"))["matches"]["f"]
    assert line.startswith("1:…中")
    assert "中needle文" in line
    assert line.endswith("文…")
    assert len(line) < 310


@pytest.mark.parametrize("pattern", ["(", "(?=a)", r"(a)\1", "", "a\nb", "(a{999}){999}", "\ud800"])
def test_search_text_rejects_invalid_pattern(pattern):
    assert get_error_details(memory_service(SOURCE_FILES).search_text("/", pattern))["error"] == "ValueError"


def test_search_text_terminates_on_catastrophic_backtracking_pattern():
    assert assert_success(memory_service({"f": "a" * 100_000 + "!"}).search_text("/", "(a+)+$"))["matches"] == {}


def test_search_text_finds_all_matches_when_small_files_are_batched():
    files = {f"{index // 50:02}/{index:04}": f"{'x' * 3000}\nline {index}" for index in range(1500)}
    expected = {path: [f"2:line {int(path[3:])}"] for path in files if path.endswith("07")}
    assert assert_success(memory_service(files).search_text("/", r"\Aline (\d*0)?7\z"))["matches"] == expected


def flatten_pages(pages, reply_key):
    """Return the items of pages as one ordered list, which does not depend on where the pages were split."""
    if reply_key == "matches":
        return [(path, line) for page in pages for path, lines in page.items() for line in lines]
    if reply_key == "counts":
        return [item for page in pages for item in page.items()]
    return [item for page in pages for item in page]


@pytest.mark.parametrize(("max_chars", "walk_seconds"), [(700, 99), (20_000, 0)], ids=["size limit", "time limit"])
@pytest.mark.parametrize(
    ("tool_name", "arguments", "reply_key"),
    [
        pytest.param("list_directory", {"depth": 5}, "entries", id="entries"),
        pytest.param("search_files", {"pattern": "*"}, "files", id="files"),
        pytest.param("search_text", {"pattern": "foo", "context": 1}, "matches", id="matches"),
        pytest.param("search_text", {"pattern": "foo", "output": "counts"}, "counts", id="counts"),
    ],
)
def test_concatenated_pages_equal_unpaginated_reply(tool_name, arguments, reply_key, max_chars, walk_seconds):
    unlimited_operation = getattr(memory_service(PAGINATED_FILES), tool_name)
    [single_page] = collect_pages(unlimited_operation, reply_key, path="/", max_chars=10**6, **arguments)
    limited_operation = getattr(memory_service(PAGINATED_FILES, Options(walk_seconds=walk_seconds)), tool_name)

    def call_and_check_size(**kwargs):
        result = limited_operation(**kwargs)
        assert len(to_compact_json(result.data)) <= max_chars
        return result

    pages = collect_pages(call_and_check_size, reply_key, path="/", max_chars=max_chars, **arguments)
    assert len(pages) > 3
    assert flatten_pages(pages, reply_key) == flatten_pages([single_page], reply_key)


def test_list_directory_rejects_invalid_cursor():
    assert "cursor" in get_error_details(memory_service().list_directory("/", cursor="page 2"))["message"]


def test_search_text_lists_no_more_directories_after_cancellation():
    service = memory_service(PAGINATED_FILES)
    cancellation_token = CancellationToken()
    listed_paths = []

    def cancel_at_third_listing(primitive, path):
        if primitive == "list_entries":
            listed_paths.append(path)
        cancellation_token.cancelled = len(listed_paths) >= 3

    service.fs.before_call = cancel_at_third_listing
    reset_token = current_token.set(cancellation_token)
    try:
        assert get_error_kind(service.search_text("/", "foo")) == "cancelled"
        assert len(listed_paths) == 3
    finally:
        current_token.reset(reset_token)


@pytest.mark.parametrize("path", ["/", "log"])
def test_search_text_preserves_order_when_scans_run_on_worker_threads(monkeypatch, path):
    monkeypatch.setattr(search, "_MIN_OFFLOADED_SECONDS", -1)
    files = {f"f{index:04}": "x" * 3000 + "\nneedle" * (index % 50 == 0) for index in range(1500)}
    service = memory_service(files | {"log": (("x" * 99 + "\n") * 999 + "needle\n") * 40})
    expected = {name: ["2:needle"] for name in list(files)[::50] if path == "/"}
    expected["log"] = [f"{index * 1000}:needle" for index in range(1, 41)]
    assert list(assert_success(service.search_text(path, "needle"))["matches"].items()) == list(expected.items())
