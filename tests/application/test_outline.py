"""read_outline, and read_file by symbol."""

import sys

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.text.symbols import MAX_PARSED_BYTES
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, collect_pages, get_error_details, get_error_kind

PYTHON_SOURCE = '''\
LIMIT = 3


class Task(Base):
    retries: int = 0

    # Runs it.
    @cached(
        size=1,
    )
    async def run(
        self,
    ) -> int:
        """def not_a_definition():"""
        return 1

    def stop(self):
        def notify(): ...


class Job:
    def stop(self):
        pass
'''
PYTHON_OUTLINE = [
    "1-1 variable LIMIT",
    "4-18 class Task(Base)",
    " 7-15 method async def run(self) -> int",
    " 17-18 method def stop(self)",
    "  18-18 function def notify()",
    "21-23 class Job",
    " 22-23 method def stop(self)",
]
# The source, its outline, and the name of the definition in the outline's last entry.
SAMPLES = {
    "a.py": (PYTHON_SOURCE, PYTHON_OUTLINE, "Job.stop"),
    "a.js": (
        "const fs = require('fs');\nexport const add = (a, b) => a + b;\ndescribe('sum', () => {\n  let x;\n});\n"
        "class A {\n  /** Doc. */\n  get b() {}\n}\n",
        ["2-2 function export const add = (a, b)", "3-5 test describe('sum', ()", "6-9 class A", " 7-8 method get b()"],
        "A.b",
    ),
    "a.ts": (
        "interface I {\n  x: number;\n}\nexport type T = 1;\n@Component()\n"
        "export class A {\n  @Input()\n  f(): void {}\n}\n",
        ["1-3 interface I", "4-4 export type T", "5-9 export class A", " 7-8 method f(): void"],
        "A#f",
    ),
    "a.tsx": ("export default function App() {\n  return <p>x</p>;\n}\n", ["1-3 export default function App()"], "App"),
    "a.go": (
        "package a\ntype S[T any] struct {\n\tx int\n}\n// Get gets.\nfunc (s *S[T]) Get() int { return 1 }\n",
        ["2-4 type S[T any] struct", "5-6 method func (s *S[T]) Get() int"],
        "S.Get",
    ),
    "a.rs": (
        "//! Module.\npub struct S<T>(T);\nimpl<T> S<T> {\n    /// Doc.\n    #[inline]\n    fn get(&self) {}\n}\n",
        ["2-2 pub struct S<T>", "3-7 impl<T> S<T>", " 4-6 method fn get(&self)"],
        "S::get",
    ),
    "A.java": (
        "class A {\n  int x;\n  A() {}\n  /** Doc. */\n  @Override\n  public int f(int y) { return y; }\n}\n",
        ["1-7 class A", " 3-3 constructor A()", " 4-6 method public int f(int y)"],
        "A.f",
    ),
    "a.kt": (
        "interface I\nclass A(val x: Int) {\n  companion object {\n    fun f(): Int = 1\n  }\n}\n",
        ["1-1 interface I", "2-6 class A(val x: Int)", " 4-4 method fun f(): Int"],
        "A.f",
    ),
    "a.c": (
        "#define MAX 3\ntypedef struct {\n  int x;\n} point;\nchar *f(void);\n"
        "/* Doc. */\nchar *\nf(void) { return 0; }\n",
        [
            "1-1 macro #define MAX",
            "2-4 type typedef struct point",
            "5-5 declaration char *f(void)",
            "6-8 function char * f(void)",
        ],
        "f",
    ),
    "a.cpp": (
        "namespace n {\nclass API A {\n  A() : x(1) {}\n};\ntemplate <class T>\nint A::f(T t) { return 1; }\n}\n",
        [
            "1-7 namespace n",
            " 2-4 class API A",
            "  3-3 constructor A()",
            " 5-6 function template <class T> int A::f(T t)",
        ],
        "A::f",
    ),
    "a.cs": (
        "namespace N {\n  class A {\n    int P { get; }\n    /// Doc.\n    [Test]\n    void F() {}\n  }\n}\n",
        ["1-8 namespace N", " 2-7 class A", "  3-3 property int P", "  4-6 method void F()"],
        "A.F",
    ),
    "a.rb": (
        "module M\n  class A < B\n    # Doc.\n    def self.ok?(x)\n      x\n    end\n  end\nend\n",
        ["1-8 module M", " 2-7 class A < B", "  3-6 method def self.ok?(x)"],
        "M::A.ok?",
    ),
    "a.php": (
        "<?php\nclass A {\n  private $x;\n  #[Pure]\n  public function f(): int { return 1; }\n}\n",
        ["2-6 class A", " 4-5 method public function f(): int"],
        "A::f",
    ),
    "script": ("#!/usr/bin/env bash\nmain() {\n  :\n}\n", ["2-4 function main()"], "main"),
    "a.md": (
        "---\ntitle: x\n---\nTop\n===\n```\n# code\n```\n## Use C# ##\ntext\n\n",
        ["4-10 heading # Top", " 9-10 heading ## Use C#"],
        "## Use C#",
    ),
    "a.json": (
        '{\n  // comment\n\n  "a": [\n    {"b": 1}\n  ]\n}\n',
        ["4-6 key a", " 5-5 item 0", "  5-5 key b"],
        "a[0].b",
    ),
    "a.yaml": (
        "script: |\n  not: a key\n{{- if .x }}\nsteps:\n- name: a\n  run: b\n",
        ["1-2 key script", "4-6 key steps", " 5-6 item 0 name: a", "  5-5 key name", "  6-6 key run"],
        "steps.0.run",
    ),
    "a.toml": (
        "[a]\nx = 1\n\n# Doc.\n[b.c]\ny = 2\n",
        ["1-2 table a", " 2-2 key x", "4-6 table b.c", " 6-6 key y"],
        "b.c.y",
    ),
}
STORAGE_FORMS = {
    "plain": lambda text: text,
    "crlf_with_bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no_final_newline": str.rstrip,
}


def get_outlines(files, **arguments):
    return assert_success(memory_service(files).read_outline(**arguments))["outlines"]


@pytest.mark.parametrize("form", STORAGE_FORMS)
@pytest.mark.parametrize("file_name", SAMPLES)
def test_outline_lists_definitions_whose_lines_a_symbol_read_returns(file_name, form):
    source, expected_outline, symbol = SAMPLES[file_name]
    service = memory_service({file_name: STORAGE_FORMS[form](source)})
    outline = assert_success(service.read_outline(file_name))
    assert outline["outlines"] == {file_name: expected_outline}
    reply = assert_success(service.read_file(file_name, symbol=symbol))
    assert reply["line_range"] == expected_outline[-1].split()[0]
    assert reply["version"] == outline["version"]


@pytest.mark.parametrize(
    ("file_name", "source", "expected_ranges"),
    [
        ("a.py", "class A:\n    def f(self):\n        g(1,\n\n    def h(self):\n        pass\n", ["1-6", "2-3", "5-6"]),
        ("a.ts", "class A {\n  f() {\n    g(1,\n  }\n\n  h() {}\n}\n", ["1-7", "2-4", "6-6"]),
        ("a.go", "package a\nfunc f() {\n\tg()\n\nfunc h() {\n}\n", ["2-3", "5-6"]),
    ],
)
def test_outline_of_file_with_unclosed_bracket_has_all_definitions(file_name, source, expected_ranges):
    assert [entry.split()[0] for entry in get_outlines({file_name: source})[file_name]] == expected_ranges


def test_outline_of_tree_omits_ignored_denied_and_unsupported_files_and_nested_keys():
    files = dict.fromkeys(["src/a.py", "build/b.py", "secret.py", "notes.txt"], "def f(): ...\n")
    files |= {".gitignore": "build/\n", "c.json": '{"a": {"b": 1}}', "min.js": "function f(){};" * 1000, "nul.c": "\0"}
    reply = assert_success(memory_service(files, Options(deny=["secret.py"])).read_outline())
    assert reply["outlines"] == {"c.json": ["1-1 key a"], "src/a.py": ["1-1 function def f()"]}
    assert reply["skipped"] == {"ignored": 1, "minified": 1, "binary": 1}


@pytest.mark.parametrize(
    ("name", "expected_entries"),
    [
        ("stop", ["17-18 method def stop(self) [Task.stop]", "22-23 method def stop(self) [Job.stop]"]),
        ("Job.st*", ["22-23 method def stop(self) [Job.stop]"]),
        ("retries", ["5-5 field retries: int [Task.retries]"]),
        ("Job", ["21-23 class Job"]),
    ],
)
def test_outline_with_name_lists_only_its_definitions(name, expected_entries):
    files = {"a.py": PYTHON_SOURCE, "uses.py": "Job().stop()\n", "a.rb": "def stop\nend\n"}
    assert get_outlines(files, name=name, glob="*.py") == {"a.py": expected_entries}


@pytest.mark.parametrize(("arguments", "expected_text"), [({"name": "job"}, "case"), ({"glob": "*.go"}, "glob")])
def test_empty_outline_explains_the_cause(arguments, expected_text):
    [warning] = assert_success(memory_service({"a.py": PYTHON_SOURCE}).read_outline(**arguments))["warnings"]
    assert expected_text in warning


@pytest.mark.parametrize("max_chars", [1, 250])
def test_outline_pages_contain_each_definition_once(max_chars):
    service = memory_service(dict.fromkeys(["a.py", "b/c.py", "d.py"], PYTHON_SOURCE))
    pages = collect_pages(service.read_outline, "outlines", max_chars=max_chars)
    assert len(pages) > 3
    assert [entry for page in pages for entries in page.values() for entry in entries] == PYTHON_OUTLINE * 3


@pytest.mark.parametrize(
    ("file_name", "content", "expected_kind"),
    [
        ("a.txt", "x", "invalid_argument"),
        ("a.py", b"\0", "binary"),
        ("a.py", "#" * (MAX_PARSED_BYTES + 1), "too_large"),
    ],
    ids=["unsupported", "binary", "too_large"],
)
def test_outline_of_unparsable_file_fails_with_its_cause(file_name, content, expected_kind):
    assert get_error_kind(memory_service({file_name: content}).read_outline(file_name)) == expected_kind


def test_outline_without_tree_sitter_is_unlisted_and_names_code_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    service = memory_service({"a.py": PYTHON_SOURCE})
    assert "read_outline" not in [operation.name for operation in service.operations()]
    assert "[code]" in get_error_details(service.read_outline())["message"]
    assert "hint" not in assert_success(service.read_file("a.py", max_chars=30))


@pytest.mark.parametrize(
    ("symbol", "expected_kind", "expected_candidates"),
    [
        ("stop", "ambiguous", ["17-18 method Task.stop", "22-23 method Job.stop"]),
        ("Task.runn", "no_match", ["7-15 method Task.run"]),
    ],
)
def test_read_of_ambiguous_or_unknown_symbol_lists_candidates(symbol, expected_kind, expected_candidates):
    error = get_error_details(memory_service({"a.py": PYTHON_SOURCE}).read_file("a.py", symbol=symbol))
    assert error["kind"] == expected_kind
    assert error["candidates"] == expected_candidates


def test_truncated_symbol_read_continues_at_next_start_line_to_end_of_symbol():
    service = memory_service({"a.py": PYTHON_SOURCE})
    first = assert_success(service.read_file("a.py", symbol="run", max_chars=100))
    second = assert_success(service.read_file("a.py", symbol="run", start_line=first["next_start_line"]))
    assert first["content"] + second["content"] == "".join(PYTHON_SOURCE.splitlines(keepends=True)[6:15])


def test_symbol_read_decodes_file_with_encoding_argument():
    service = memory_service({"a.py": "x = 1\ndef größe(): ...\n".encode("utf-16")})
    assert (
        assert_success(service.read_file("a.py", symbol="größe", encoding="utf-16"))["content"] == "def größe(): ...\n"
    )


def test_truncated_read_points_to_outline_only_for_supported_language():
    service = memory_service(dict.fromkeys(["a.py", "a.txt"], PYTHON_SOURCE))
    assert "read_outline" in assert_success(service.read_file("a.py", max_chars=12))["hint"]
    assert "read_outline" not in assert_success(service.read_file("a.txt", max_chars=12)).get("hint", "")
    assert "hint" not in assert_success(service.read_file("a.py"))


def test_outline_of_tree_omits_hidden_files_unless_name_glob_or_path_selects_them():
    service = memory_service({"/p/.ci/check.py": "def check(): ...\n", "/p/app.py": "def run(): ...\n"})
    overview = service.read_outline("/p").get_value()
    assert list(overview["outlines"]) == ["app.py"]
    assert overview["skipped"] == {"hidden": 1}
    assert list(service.read_outline("/p", name="check").data["outlines"]) == [".ci/check.py"]
    assert ".ci/check.py" in service.read_outline("/p", glob="*.py").data["outlines"]
    assert list(service.read_outline("/p/.ci").data["outlines"]) == ["check.py"]
