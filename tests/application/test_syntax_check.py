"""The warning of a new syntax error."""

import pytest

from mcp_server_fs.domain.text.syntax_check import MAX_CHECKED_BYTES
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, make_edits, make_patch

# A valid text, the part of it whose removal is an error, and the line of that error.
BREAKING_EDITS = {
    "a.py": ("x = 1\ndef f():\n    pass\n", ":", 2),
    "indentation.py": ("def f():\n    pass\n", "    ", 2),
    "a.js": ("let a;\nf(1);\n", ")", 2),
    "a.ts": ("let a: number;\nf(1);\n", ")", 2),
    "a.tsx": ("let a = <p />;\nf(1);\n", ")", 2),
    "a.go": ("package a\nvar x = f(1)\n", ")", 2),
    "a.rs": ("fn f() {\n    let x = 1;\n    g()\n}\n", ";", 2),
    "A.java": ("class A {\n  int x = 1;\n}\n", ";", 2),
    "a.kt": ("val x = 1\nval y = f(1)\n", ")", 2),
    "a.c": ("#include <a.h>\nint f(void) {\n  int x = 1;\n  return x;\n}\n", ";", 3),
    "a.cpp": ("API int g();\nint f() {\n  return MAX[1];\n}\n", "]", 3),
    "a.cs": ("class A {\n  int x = 1;\n}\n", ";", 2),
    "a.rb": ("x = 1\nf(1)\n", ")", 2),
    "a.php": ("<?php\nf(1);\n", ")", 2),
    "a.sh": ('x=1\necho "a"\n', '"', 2),
    "a.json": ('{\n"a": 1, "b": 2\n}\n', ",", 2),
    "tsconfig.json": ('{ // comment\n"a": 1, "b": 2,\n}\n', ",", 2),
    "a.yaml": ("a: '{{ x }}'\nb: [1]\nc: ${{ y }}\n", "]", 2),
    "a.toml": ('a = 1\nb = "x"\n', "=", 1),
}


def get_warnings(path, old_text, new_text):
    service = memory_service({} if old_text is None else {path: old_text})
    return assert_success(service.write_file(path, new_text))["warnings"]


@pytest.mark.parametrize("path", BREAKING_EDITS)
def test_edit_that_breaks_syntax_is_applied_and_warns_with_line_and_text(path):
    text, removed_text, line_number = BREAKING_EDITS[path]
    broken_text = text.replace(removed_text, "", 1)
    service = memory_service({path: "\ufeff" + text.replace("\n", "\r\n") if path != "a.sh" else text})
    for dry_run in (True, False):
        [warning] = assert_success(service.edit_file(path, make_edits(removed_text, "", occurrence=1), dry_run))[
            "warnings"
        ]
        assert f"syntax error at line {line_number} " in warning
        assert repr(broken_text.splitlines()[line_number - 1].strip()) in warning
    assert get_warnings(path, None, text) == []
    assert get_warnings(path, broken_text, text) == []
    assert get_warnings(path, broken_text, broken_text.replace("\n", "\n\n", 1)) == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "new.py", "content": "x = (\n"}),
        ("insert_file", {"path": "a.py", "text": "y = (\n", "at_end": True}),
        ("apply_patch", {"patch": make_patch("*** Update File: a.py", "-x = 1", "+x = (")}),
    ],
)
def test_every_changing_tool_warns_of_syntax_error(tool, arguments):
    [warning] = assert_success(memory_service({"a.py": "x = 1\n"}).call(tool, arguments))["warnings"]
    assert "never closed" in warning


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".vscode/settings.json", '{\n/* a */ "url": "http://a", // b\n}'),
        ("config.json", '// comment\n{"a": 1}'),
        ("empty.json", ""),
        ("chart.yaml", "{{- if .Values.x }}\nname: {{ .Release.Name }}-a\n{{- end }}\n"),
        ("tags.yaml", "a: !Ref b\n---\nc: *unknown\n"),
        ("generic.py", "type A[T = int] = list[T]\nclass B[T]: ...\n"),
        ("template_string.py", 'x = t"{a}"\ny = f"{b["c"]}"\n'),
        ("handlers.py", "try:\n    pass\nexcept A, B:\n    pass\n"),
        ("escape.py", 'x = "\\d"\n'),
        ("macros.c", "API int f(void) NOINLINE {\n  list_for_each(a, b) {\n    g();\n  }\n}\n"),
        ("branches.c", "void f(void) {\n#if A\n  if (a) {\n#else\n  if (b) {\n#endif\n  }\n}\n"),
        ("member.kt", "class A { fun f() {} }\n"),
        ("notes.txt", "x = ("),
    ],
)
@pytest.mark.filterwarnings("error")
def test_write_of_valid_dialect_or_template_does_not_warn(path, text):
    assert get_warnings(path, None, text) == []


def test_comment_added_to_strict_json_warns():
    assert "line 1" in get_warnings("a.json", "{}", "{} // comment")[0]


def test_fix_that_exposes_later_old_error_does_not_warn():
    assert get_warnings("a.py", "def f()\n    pass\n\nx = = 1\n", "def f():\n    pass\n\nx = = 1\n") == []


@pytest.mark.parametrize(("old_line", "expected_line_number"), [("a = 1", 1), ("c = 3", 5)])
def test_new_error_beside_old_error_is_reported(old_line, expected_line_number):
    text = "a = 1\n\nb = = 2\n\nc = 3\n"
    [warning] = get_warnings("a.py", text, text.replace(old_line, "d = $ 4"))
    assert f"line {expected_line_number} " in warning


def test_file_over_size_limit_is_not_checked():
    assert get_warnings("a.py", None, "(\n" + "#" * MAX_CHECKED_BYTES) == []
