"""The names that other file tools give to the same arguments. Models send them, and no schema lists them."""

from collections.abc import Collection, Mapping

from ..domain.errors import make_argument_error

EDIT_FIELD_NAMES = ("oldText", "newText", "replaceAll", "occurrence", "startLine", "endLine", "symbol", "cell")

# An alias applies to each tool that has the parameter, and has none named like the alias. Only names with the same
# meaning belong here: `insert_line`, for example, is the line before the one that `line` names.
_ALIASES_BY_NAME = {
    "path": (
        *("file_path", "filePath", "filepath", "file", "filename", "file_name", "target_file", "absolute_path"),
        *("relative_path", "directory", "dir", "dir_path", "directory_path", "target_directory"),
    ),
    "paths": ("file_paths", "filePaths", "files", "path"),
    "source": ("source_path", "src", "old_path", "from"),
    "destination": ("destination_path", "dest", "dst", "new_path", "to"),
    "content": ("contents", "file_text", "text"),
    "text": ("content", "insert_text", "new_str", "new_string", "new_text", "newText"),
    "patch": ("input", "diff", "patch_text", "patchText"),
    "pattern": ("query",),
    "line": ("line_number",),
    "start_line": ("startLine", "line_start", "start_line_one_indexed"),
    "end_line": ("endLine", "line_end", "end_line_one_indexed_inclusive"),
    "oldText": ("old_string", "old_str", "old_text", "oldString", "oldStr", "old"),
    "newText": ("new_string", "new_str", "new_text", "newString", "newStr", "new"),
    "replaceAll": ("replace_all",),
    "startLine": ("start_line",),
    "endLine": ("end_line",),
}


def resolve_aliases(arguments: Mapping[str, object], known_names: Collection[str]) -> dict[str, object]:
    """Return `arguments` with each alias replaced by the one of `known_names` that it stands for."""
    resolved = {name: value for name, value in arguments.items() if name in known_names}
    for alias, value in arguments.items():
        if alias in known_names:
            continue
        name = next((each for each in known_names if alias in _ALIASES_BY_NAME.get(each, ())), alias)
        if name not in resolved or resolved[name] is None:
            resolved[name] = value
        elif value not in (None, resolved[name]):
            raise make_argument_error(f"{alias} is an alias of {name}, and their values differ. Pass only {name}.")
    return resolved


def normalize_arguments(arguments: Mapping[str, object], known_names: Collection[str]) -> dict[str, object]:
    """Resolve the aliases in a tool call, and move the fields of an edit from the top level into `edits`."""
    if "edits" not in known_names:
        return resolve_aliases(arguments, known_names)
    resolved = resolve_aliases(arguments, [*known_names, *EDIT_FIELD_NAMES])
    edit = {name: resolved.pop(name) for name in EDIT_FIELD_NAMES if name in resolved}
    if not resolved.get("edits"):
        return resolved | ({"edits": [edit]} if edit else {})
    if field_names := [name for name, value in edit.items() if value]:
        raise make_argument_error(f"Pass {' and '.join(field_names)} inside an item of edits, not next to edits.")
    return resolved
