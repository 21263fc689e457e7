"""Content that would destroy a file is rejected, doubtful content gets a warning, and honest content gets neither."""

import sys

import pytest

from mcp_server_fs.testing import memory_service
from tests.support.content_replay import replay_commits
from tests.support.files import create_files
from tests.support.git import run_git
from tests.support.results import assert_success, get_error_details, make_edits, make_patch

SOURCE = "import os\n\n" + "".join(f"def get_{index}():\n    return {index}\n\n" for index in range(12))
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
DOCX = b"PK\x03\x04\x14\0\x06\0"


def call_tool(path, old, tool, **arguments):
    """Call tool on a service whose only file is path, with the content old. Return the result and the new content."""
    service = memory_service({} if old is None else {path: old})
    result = service.call(tool, arguments if tool == "apply_patch" else {"path": path, **arguments})
    return result, service.fs.snapshot().get(f"/{path}")


def assert_rejected(expected_message, path, old, tool, **arguments):
    """Assert that the call and its dry run are rejected alike, and that force applies it."""
    result, content = call_tool(path, old, tool, **arguments)
    error = get_error_details(result)
    assert error["kind"] == "unsafe_content"
    assert expected_message in error["message"]
    assert "force=true" in error["message"]
    assert content == (old.encode() if isinstance(old, str) else old)
    if tool != "write_file":
        dry_run_result, _ = call_tool(path, old, tool, dry_run=True, **arguments)
        assert get_error_details(dry_run_result)["message"] == error["message"]
    forced_result, forced_content = call_tool(path, old, tool, force=True, **arguments)
    assert_success(forced_result)
    assert forced_content != content


def get_warnings(path, old, tool, **arguments):
    result, _ = call_tool(path, old, tool, **arguments)
    return assert_success(result)["warnings"]


@pytest.mark.parametrize(
    "placeholder",
    [
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "    /* … other methods … */",
        "<!-- rest of the content remains the same -->",
        "{/* ...existing JSX... */}",
        "# (remaining functions omitted for brevity)",
        "// Rest of the code goes here",
        "# Everything else stays the same",
        "-- ... previous definitions ...",
        "[... rest of document unchanged ...]",
        "... (unchanged)",
        "def get_1():  # ... same as before",
        "# ... 其余代码保持不变 ...",
        "# ...",
    ],
)
def test_write_with_placeholder_for_removed_lines_is_rejected(placeholder):
    content = f"import sys\n\ndef get_0():\n    return 0\n\n{placeholder}\n"
    assert_rejected("placeholder", "a.py", SOURCE, "write_file", content=content)


def test_edit_and_patch_with_placeholder_for_removed_lines_are_rejected():
    old = "def run():\n    load()\n    save()\n"
    edits = make_edits(old, "def run(x):\n    # ... existing code ...\n")
    assert_rejected("placeholder for", "a.py", old, "edit_file", edits=edits)
    hunk = ["@@", " def run():", "-    load()", "-    save()", "+    # ... existing code ..."]
    assert_rejected("placeholder", "a.py", old, "apply_patch", patch=make_patch("*** Update File: a.py", *hunk))
    patch = make_patch("*** Update File: a.py", "*** Move to: b.py", *hunk)
    assert_rejected("placeholder", "a.py", old, "apply_patch", patch=patch)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, "# ... rest of the file unchanged ...\n"),
        (SOURCE, "# ... existing code ...\n" + SOURCE.replace("def get_7():\n    return 7\n", "")),
        (SOURCE + "# ... existing code ...\n", "import os\n# ... existing code ...\n"),
        ("a()\n# ... existing code\nb()\n", "a()\n# ... rest of the code\nb()\n"),
        (SOURCE, "def get_0():\n    ...\n"),
        (SOURCE, "const {\n  a,\n  ...rest\n} = f(\n  ...existing,\n  [...other],\n)\n"),
        (SOURCE, "# Parse the rest of the file\n# Leave existing files unchanged\n# Loading...\n"),
        (SOURCE, 'print("... rest of the file unchanged ...")\n'),
    ],
)
def test_write_with_honest_comment_or_ellipsis_is_applied(old, new):
    assert get_warnings("a.txt", old, "write_file", content=new) == []


@pytest.mark.parametrize(
    ("path", "old"), [("a.py", SOURCE), ("notes", "one\r\n\r\ntwo\r\n"), ("a.tsv", "1\tone\n2\ttwo\n3\tsix\n")]
)
def test_write_of_numbered_read_is_rejected(path, old):
    content = assert_success(memory_service({path: old}).read_file(path, line_numbers=True))["content"]
    assert_rejected("line_numbers", path, old, "write_file", content=content.replace("one", "1"))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit_file", {"edits": make_edits("def get_0():\n    return 0", "3\tdef get_0():\n4\t    return 9")}),
        ("edit_file", {"edits": make_edits("    return 0", "4\t    return 9")}),
        ("insert_file", {"line": 2, "text": "2\timport re\n3\timport sys\n"}),
        ("write_file", {"content": "1\timport re\n2\timport sys\n"}),
        ("apply_patch", {"patch": make_patch("*** Update File: a.py", "@@", "-import os", "+1\timport os")}),
    ],
)
def test_change_of_source_code_with_line_number_prefixes_is_rejected(tool, arguments):
    assert_rejected("line_numbers", "a.py", SOURCE, tool, **arguments)


@pytest.mark.parametrize("path", ["a.tsv", "a.txt", "data"])
@pytest.mark.parametrize("old", [None, "old\n", "1\tAda\n2\tBob\n"])
def test_write_of_table_with_id_column_is_applied(path, old):
    assert get_warnings(path, old, "write_file", content="1\tAda\n2\tBob\n3\tEve\n") == []


@pytest.mark.parametrize(
    ("path", "old", "tool", "arguments"),
    [
        ("a.py", SOURCE, "write_file", {"content": SOURCE.replace("\n", "\\n")}),
        ("a.py", None, "write_file", {"content": r"import os\nprint(\"a\")"}),
        ("a.json", None, "write_file", {"content": r'{\r\n  "a": 1\r\n}'}),
        ("a.md", None, "write_file", {"content": r"# Title\n\nIt's done, isn't it?\n" + "\n"}),
        ("a.py", SOURCE, "edit_file", {"edits": make_edits("get_0():\n    return 0", r"get():\n    return 9")}),
        ("a.py", SOURCE, "edit_file", {"edits": make_edits("import os", r"import os\nimport re")}),
        ("a.py", SOURCE, "insert_file", {"at_end": True, "text": r"def run():\n    pass\n"}),
        ("a.go", None, "apply_patch", {"patch": make_patch("*** Add File: a.go", r"+func f() {\n\treturn\n}")}),
    ],
)
def test_change_with_escaped_line_breaks_is_rejected(path, old, tool, arguments):
    assert_rejected("backslash", path, old, tool, **arguments)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.json", r'{"text": "a\n  b\n  c\n"}'),
        ("a.py", r"print('a\nb\nc', f'{x}\n')"),
        ("a.js", r"text.replace(/\n\n+/g, `\n\n`)"),
        ("a.rs", r"""const A: &'static str = "echo 'a'\n";"""),
        ("a.sh", r"sed s/a/\n\n/"),
        ("a.tex", r"\newpage\noindent\newline"),
        ("a.md", r"Lines end with \n or \r\n, and $a\neq b\nu$."),
        ("a.txt", r"C:\new\notes\names.txt"),
        (".env", r"KEY=-----BEGIN-----\nabc\n-----END-----\n"),
    ],
)
def test_write_with_legitimate_backslash_n_is_applied(path, content):
    assert get_warnings(path, None, "write_file", content=content) == []


def test_edit_that_adds_escapes_inside_string_literal_is_applied():
    assert get_warnings("a.py", 'x = "usage"\n', "edit_file", edits=make_edits("usage", r"usage:\n  a\n  b\n")) == []


@pytest.mark.parametrize(
    ("path", "old"),
    [("a.docx", None), ("a.XLSX", DOCX), ("a.pdf", None), ("a.pdf", b"%PDF-1.4\n"), ("a.jpg", None), ("logo", PNG)],
)
def test_write_of_text_over_or_as_binary_format_is_rejected(path, old):
    assert_rejected("the file must be", path, old, "write_file", content="<svg></svg>\n")


def test_patch_that_adds_text_as_image_is_rejected():
    assert_rejected("raster image", "a.png", None, "apply_patch", patch=make_patch("*** Add File: a.png", "+text"))


@pytest.mark.parametrize(
    ("path", "old", "content"),
    [
        ("a.pdf", None, "%PDF-1.4\n%%EOF\n"),
        ("a.svg", None, "<svg></svg>"),
        ("a.png", None, ""),
        ("a.png", None, "version https://git-lfs.github.com/spec/v1\n"),
        ("a.pdf", "already text\n", "other text\n"),
        ("pdf", None, "text"),
    ],
)
def test_write_of_real_format_or_over_existing_text_is_applied(path, old, content):
    assert get_warnings(path, old, "write_file", content=content) == []


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_insert_of_utf8_into_utf16_is_rejected_and_names_encoding(codec):
    old = "a = 1\n".encode(codec)
    assert_rejected(f'encoding="{codec}"', "a.ini", old, "insert_file", text="b = 2\n", at_end=True)
    assert get_warnings("a.ini", old, "insert_file", text="b = 2\n", at_end=True, encoding=codec) == []


@pytest.mark.parametrize(
    ("old", "tool", "arguments", "expected_warning"),
    [
        ("a\r\nb\r\n", "write_file", {"content": "a\nc\n"}, "from CRLF to LF"),
        ("a\nb\n", "write_file", {"content": "a\r\nc\n"}, "from LF to MIXED"),
        ("\ufeffa\n", "write_file", {"content": "b\n"}, "BOM was removed"),
        ("a\n", "write_file", {"content": "b\n", "encoding": "utf-8-sig"}, "BOM was added"),
        ("é\n".encode("cp1252"), "write_file", {"content": "è\n"}, "encoding changed"),
        ("é\n", "write_file", {"content": "è\n", "encoding": "cp1252"}, "encoding changed"),
        ("a\n".encode("utf-16"), "write_file", {"content": "b\n"}, "from utf-16"),
        (None, "write_file", {"content": "a\0b"}, "NUL"),
        ("a\n", "edit_file", {"edits": make_edits("a", "\0")}, "NUL"),
        (".env", "insert_file", {"text": "*.log\n", "at_end": True}, "joined to the end"),
        ("a\nb\n", "insert_file", {"text": "c", "line": 2}, "joined to the start"),
        ("import os\n", "insert_file", {"text": "import re", "after": "import os"}, "joined to the end"),
        ("def f():\n", "insert_file", {"text": "@cache", "before": "def f"}, "joined to the start"),
        ("a\nb\n", "insert_file", {"text": "b\n", "after": "a\n"}, "already applied"),
        ("a\r\nb\r\n", "edit_file", {"edits": make_edits("a\n", "a\nb\n")}, "already applied"),
        ("x\na\n", "edit_file", {"edits": make_edits("a", "x\na")}, "already applied"),
        ("        a\n", "edit_file", {"edits": make_edits("    a", "    a\n    b")}, "indentation"),
        ("    a\n", "edit_file", {"edits": make_edits("a", "a\nb")}, "indentation"),
    ],
)
def test_doubtful_change_is_applied_with_one_warning(old, tool, arguments, expected_warning):
    [warning] = get_warnings("f", old, tool, **arguments)
    assert expected_warning in warning


@pytest.mark.parametrize(
    ("old", "tool", "arguments"),
    [
        ("\ufeffa\r\n", "write_file", {"content": "\ufeffb\r\n"}),
        ("a", "write_file", {"content": "b\r\n"}),
        ("é\n".encode("cp1252"), "write_file", {"content": "è\n", "encoding": "cp1252"}),
        ("a\n", "write_file", {"content": "è\n", "encoding": "cp1252"}),
        ("a\r\n".encode("utf-16"), "write_file", {"content": "b\r\n", "encoding": "utf-16"}),
        ("a\0b\n", "edit_file", {"edits": make_edits("a\0", "c\0")}),
        ("a\n", "insert_file", {"text": "b", "at_end": True}),
        ("a", "insert_file", {"text": "\nb\n", "at_end": True}),
        ("a", "insert_file", {"text": "b\n", "line": 2}),
        ("", "insert_file", {"text": "b", "at_end": True}),
        ("a\n\nb\n", "insert_file", {"text": "\n", "line": 2}),
        ("def f():\n", "insert_file", {"text": "async ", "before": "def"}),
        ("x = 1\n", "insert_file", {"text": "  # a comment", "after": "x = 1"}),
        ("a\nc\n", "edit_file", {"edits": make_edits("a\n", "a\nb\n")}),
        ("    a\n", "edit_file", {"edits": make_edits("a", "a\n    b")}),
        ("    a\n", "edit_file", {"edits": make_edits("    a", "    a\n    b")}),
    ],
)
def test_honest_change_has_no_warning(old, tool, arguments):
    assert get_warnings("f", old, tool, **arguments) == []


def test_patch_that_moves_file_does_not_check_its_existing_content():
    patch = make_patch("*** Update File: a.py", "*** Move to: b.py", "@@", "-2\tb", "+2\tc")
    assert get_warnings("a.py", "1\ta\n2\tb\n", "apply_patch", patch=patch) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports the writers of a file")
@pytest.mark.parametrize("line_count", [1, 300_000])
def test_append_to_open_log_is_checked(service, line_count):
    with open("log", "ab", buffering=0) as log:
        log.write(b"line\n" * line_count + b"unterminated")
        assert get_error_details(service.insert_file("log", r"a b\n  c\n", at_end=True))["kind"] == "unsafe_content"
        [warning] = assert_success(service.insert_file("log", "next\n", at_end=True))["warnings"]
        assert "joined to the end" in warning
        assert assert_success(service.insert_file("log", "last\n", at_end=True))["warnings"] == []


def test_replay_counts_rejections_and_warnings_of_each_tool(working_directory):
    run_git(working_directory, "init", "-q")
    for files in ({"a.py": SOURCE, "b": "a\n"}, {"a.py": "import os\n\n# ... existing code ...\n", "b": "a\r\n"}):
        create_files(working_directory, files)
        run_git(working_directory, "add", ".")
        run_git(working_directory, "commit", "-qm", "change")
    report = replay_commits(working_directory, 2)
    assert report.call_counts == {"write_file": 4, "apply_patch": 4, "edit_file": 2}
    assert report.rejection_counts == {"write_file": 1, "apply_patch": 1, "edit_file": 1}
    assert report.warning_counts["write_file"] == 1


def test_replay_adds_context_to_hunk_that_occurs_twice(working_directory):
    run_git(working_directory, "init", "-q")
    block = "".join(f"line {index}\n" for index in range(9))
    for content in (block * 2, block + block.replace("line 4", "changed")):
        create_files(working_directory, {"a.txt": content})
        run_git(working_directory, "add", ".")
        run_git(working_directory, "commit", "-qm", "change")
    report = replay_commits(working_directory, 1)
    assert report.call_counts["edit_file"] == 1
    assert not report.other_error_counts
