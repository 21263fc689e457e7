"""Builders of operation arguments, and accessors for a FileResult."""

import json


def to_compact_json(data):
    """Serialize data as the server does: without whitespace or ASCII escapes."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def assert_success(result):
    """Assert that result succeeded, and return its data."""
    assert not result.failed, result.data
    return result.data


def get_error_details(result):
    """Assert that result failed, and return the fields of its error as one flat dict, for either error format."""
    assert result.failed, result.data
    error = result.data["error"]
    if isinstance(error, dict):
        return error["details"] | {"code": error["code"], "message": error["message"]}
    return result.data


def get_error_kind(result):
    """Assert that result failed, and return the kind of its error."""
    return get_error_details(result)["kind"]


def make_edits(old_text, new_text, **edit_options):
    """Return the `edits` argument of edit_file for one replacement."""
    return [{"oldText": old_text, "newText": new_text, **edit_options}]


def make_patch(*lines):
    """Return lines enclosed in `*** Begin Patch` and `*** End Patch`."""
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


def collect_pages(operation, key, **arguments):
    """Call operation with each next_cursor until the last page, and return the value of key in each reply."""
    pages = []
    cursor = None
    while True:
        reply = assert_success(operation(**arguments, cursor=cursor))
        pages.append(reply[key])
        if not reply["truncated"]:
            return pages
        assert reply["next_cursor"] != cursor
        cursor = reply["next_cursor"]
