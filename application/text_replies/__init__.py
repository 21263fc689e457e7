"""Renders replies as plain text, which costs a model far fewer tokens than JSON.

Our own words come first, and file content last and verbatim, so that content cannot pass for a header. Where several
contents follow each other, the separator occurs in none of them.
"""

from collections.abc import Callable, Iterator

from ...domain.errors import FileError
from . import changes, reads, walks
from .formatting import Reply, escape_controls, format_message

_RENDERER_BY_TOOL: dict[str, Callable[[Reply, str | None], Iterator[str]]] = {
    "read_file": reads.render_read,
    "read_document": reads.render_document,
    "read_multiple_files": reads.render_multiple_reads,
    "get_file_info": reads.render_file_info,
    "list_directory": walks.render_listing,
    "search_files": walks.render_found_files,
    "search_text": walks.render_found_text,
    "read_outline": walks.render_outline,
    "write_file": changes.render_write,
    "edit_file": changes.render_edit,
    "insert_file": changes.render_edit,
    "apply_patch": changes.render_patch,
    "replace_text": changes.render_replace,
    "create_directory": changes.render_entry_change,
    "move_file": changes.render_entry_change,
    "copy_file": changes.render_entry_change,
    "delete_file": changes.render_entry_change,
    "set_file_mode": changes.render_mode_change,
    "undo": changes.render_undo,
    "list_changes": changes.render_change_list,
}


def render_reply(tool: str, reply: Reply, base: str | None) -> str:
    """Return the text of a successful `reply`. The paths inside the directory `base` are relative to it."""
    return "\n".join(_RENDERER_BY_TOOL[tool](reply, base))


def render_error(error: FileError, base: str | None) -> str:
    """Return the kind and the message of `error`, and then the closest match or the candidates."""
    message = format_message(error.message, base).replace("Copy from details.closest.text", "Copy from the text below")
    lines = [f"{error.kind}: {message}", *map(escape_controls, error.details.get("candidates", ()))]
    if closest := error.details.get("closest"):
        lines.append(closest["text"])
    return "\n".join(lines)
