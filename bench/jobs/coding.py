"""One session in the source code of click: explore it, change a method, rename a function, review, and revert."""

import ast
import re
from functools import cache
from pathlib import Path

import click

from bench.jobs.agent import Job, Scenario, Scripts, list_files_with_reference, read_files, write_files

FUNCTION_NAME = "open_file"
FUNCTION_PATH = "utils.py"  # Only the check knows it.
METHOD_PATH = "core.py"
METHOD_NAME = "get_short_help_str"
METHOD_EDIT = {"oldText": "return text.strip()", "newText": 'return " ".join(text.split())'}
OLD_NAME = "term_len"
NEW_NAME = "get_display_width"
_DEFINITION_PATTERN = r"^\s*(def|class) "
_METHOD_CONTEXT_LINES = 20


@cache
def load_original_files():
    return {path.name: path.read_bytes() for path in sorted(Path(click.__file__).parent.glob("*.py"))}


def create_files(root_path):
    write_files(root_path, load_original_files())


def _read_with_reference(agent, paths):
    """It can neither search nor read a range in the middle of a file. No file is read twice."""
    unread_paths = [path for path in paths if path not in agent.content_by_path]
    if len(unread_paths) == 1:
        agent.content_by_path[unread_paths[0]] = agent.call_tool("read_text_file", path=unread_paths[0])
        return
    sections = agent.call_tool("read_multiple_files", paths=unread_paths).split("\n---\n")
    for path, section in zip(unread_paths, sections, strict=True):
        agent.content_by_path[path] = section.removeprefix(f"{path}:\n")


def _edit_with_reference(agent, path, edits):
    agent.diffs.append(agent.call_tool("edit_file", path=path, edits=edits))
    inverse_edits = [{"oldText": edit["newText"], "newText": edit["oldText"]} for edit in edits]
    agent.inverse_calls.append({"path": path, "edits": inverse_edits})


# List the modules, find the one that defines FUNCTION_NAME, list its definitions, and read that function.


def explore_with_current(agent):
    listing = agent.call_tool("list_directory")
    path = agent.call_tool("read_outline", name=FUNCTION_NAME).partition("\n")[0]
    return (
        listing
        + agent.call_tool("read_outline", path=path)
        + agent.call_tool("read_file", path=path, symbol=FUNCTION_NAME)
    )


def explore_with_previous(agent):
    entries = agent.call_json_tool("list_directory", path=".")["entries"]
    [path] = agent.call_json_tool("search_text", path=".", pattern=f"def {FUNCTION_NAME}", output="files")["files"]
    lines = agent.call_json_tool("search_text", path=path, pattern=_DEFINITION_PATTERN)["matches"][path]
    index = next(index for index, line in enumerate(lines) if f"def {FUNCTION_NAME}(" in line)
    start_line, next_line = (int(line.partition(":")[0]) for line in lines[index : index + 2])
    reply = agent.call_json_tool(
        "read_file", path=path, type="lines", offset=start_line - 1, limit=next_line - start_line
    )
    return "\n".join([str(entries), *lines, reply["content"]])


def explore_with_reference(agent):
    agent.file_names = list_files_with_reference(agent)
    _read_with_reference(agent, ["__init__.py"])
    path = re.search(rf"from \.(\w+) import {FUNCTION_NAME}", agent.content_by_path["__init__.py"])[1] + ".py"
    _read_with_reference(agent, [path])
    return "\n".join([*agent.file_names, agent.content_by_path[path]])


def check_exploration(_root_path, answer):
    source = load_original_files()[FUNCTION_PATH].decode()
    nodes = ast.walk(ast.parse(source))
    definitions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert all(name in answer for name in [*load_original_files(), *definitions])
    assert ast.get_source_segment(source, definitions[FUNCTION_NAME]) in answer


# Read the method METHOD_NAME in METHOD_PATH, and change its last line.


def change_method_with_current(agent):
    assert METHOD_EDIT["oldText"] in agent.call_tool("read_file", path=METHOD_PATH, symbol=METHOD_NAME)
    agent.call_changing_tool("edit_file", path=METHOD_PATH, edits=[METHOD_EDIT])


def change_method_with_previous(agent):
    reply = agent.call_json_tool(
        "search_text", path=METHOD_PATH, pattern=f"def {METHOD_NAME}", context=_METHOD_CONTEXT_LINES
    )
    assert any(METHOD_EDIT["oldText"] in line for line in reply["matches"][METHOD_PATH])
    agent.call_json_tool("edit_file", path=METHOD_PATH, edits=[METHOD_EDIT], include_diff=True)


def change_method_with_reference(agent):
    _read_with_reference(agent, [METHOD_PATH])
    _edit_with_reference(agent, METHOD_PATH, [METHOD_EDIT])


def _get_files_after_edit():
    content = load_original_files()[METHOD_PATH]
    edited_content = content.replace(METHOD_EDIT["oldText"].encode(), METHOD_EDIT["newText"].encode())
    return load_original_files() | {METHOD_PATH: edited_content}


def check_method(root_path, _answer):
    assert read_files(root_path) == _get_files_after_edit() != load_original_files()


# Rename OLD_NAME to NEW_NAME in every file.


def rename_with_current(agent):
    agent.call_changing_tool("replace_text", path=".", pattern=OLD_NAME, replacement=NEW_NAME, whole_word=True)


def rename_with_previous(agent):
    """One patch without context lines takes fewer calls than an edit_file for each file."""
    patch = ""
    for path, lines in agent.call_json_tool("search_text", path=".", pattern=rf"\b{OLD_NAME}\b")["matches"].items():
        patch += f"--- {path}\n+++ {path}\n"
        for line in lines:
            number, _, text = line.partition(":")
            patch += f"@@ -{number} +{number} @@\n-{text}\n+{text.replace(OLD_NAME, NEW_NAME)}\n"
    agent.call_json_tool("apply_patch", patch=patch, include_diff=True)


def rename_with_reference(agent):
    """Each edit replaces the first remaining occurrence, so it needs no context."""
    _read_with_reference(agent, agent.file_names)
    for path, content in agent.content_by_path.items():
        if occurrence_count := content.count(OLD_NAME):
            _edit_with_reference(agent, path, [{"oldText": OLD_NAME, "newText": NEW_NAME}] * occurrence_count)


def _get_files_after_rename():
    pattern = re.compile(rf"\b{OLD_NAME}\b".encode())
    return {path: pattern.sub(NEW_NAME.encode(), content) for path, content in _get_files_after_edit().items()}


def check_rename(root_path, _answer):
    assert read_files(root_path) == _get_files_after_rename() != _get_files_after_edit()


# Show the diff of both changes.


def review_with_current(agent):
    return agent.call_tool("list_changes", since=agent.change_ids[0], include_diff=True)


def review_earlier_diffs(agent):
    """The peers cannot show a diff later, so theirs are in the replies to the changes, and are counted there."""
    return "".join(agent.diffs)


def check_review(_root_path, answer):
    for path, content in _get_files_after_rename().items():
        added_lines = set(content.splitlines()) - set(load_original_files()[path].splitlines())
        assert all(f"\n+{line.decode()}\n" in answer for line in added_lines)


# Revert both changes.


def revert_with_current(agent):
    agent.call_tool("undo", change_id=agent.change_ids[0], include_later=True)


def revert_with_previous(agent):
    for change_id in agent.change_ids[::-1]:
        agent.call_tool("undo", change_id=change_id)


def revert_with_reference(agent):
    for arguments in reversed(agent.inverse_calls):
        agent.call_tool("edit_file", **arguments)


def check_revert(root_path, _answer):
    assert read_files(root_path) == load_original_files()


SCENARIO = Scenario(
    create_files,
    [
        Job(
            "find your way around",
            Scripts(explore_with_current, explore_with_previous, explore_with_reference),
            check_exploration,
        ),
        Job(
            "change one method",
            Scripts(change_method_with_current, change_method_with_previous, change_method_with_reference),
            check_method,
        ),
        Job(
            "rename across the project",
            Scripts(rename_with_current, rename_with_previous, rename_with_reference),
            check_rename,
        ),
        Job("review", Scripts(review_with_current, review_earlier_diffs, review_earlier_diffs), check_review),
        Job("revert", Scripts(revert_with_current, revert_with_previous, revert_with_reference), check_revert),
    ],
)
