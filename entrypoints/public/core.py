"""The operations as plain functions on the real disk, with no confinement and no history.

For either of those, use `mcp_server_fs.create_service`.
"""

from typing import TYPE_CHECKING

__all__ = [
    "FileError",
    "FileResult",
    "ImageInfo",
    "ImageReadError",
    "ImageResult",
    "apply_patch",
    "copy_file",
    "create_directory",
    "delete_file",
    "edit_file",
    "get_file_info",
    "insert_file",
    "list_directory",
    "move_file",
    "read_document",
    "read_file",
    "read_image",
    "read_multiple_files",
    "read_outline",
    "replace_text",
    "search_files",
    "search_text",
    "set_file_mode",
    "write_file",
]

if TYPE_CHECKING:
    from mcp_server_fs.application.results import FileResult, ImageInfo, ImageReadError, ImageResult
    from mcp_server_fs.domain.errors import FileError
    from mcp_server_fs.entrypoints.default_service import service as _service

    read_file = _service.read_file
    read_image = _service.read_image
    read_document = _service.read_document
    write_file = _service.write_file
    edit_file = _service.edit_file
    insert_file = _service.insert_file
    apply_patch = _service.apply_patch
    replace_text = _service.replace_text
    read_multiple_files = _service.read_multiple_files
    get_file_info = _service.get_file_info
    list_directory = _service.list_directory
    search_files = _service.search_files
    search_text = _service.search_text
    read_outline = _service.read_outline
    create_directory = _service.create_directory
    move_file = _service.move_file
    copy_file = _service.copy_file
    delete_file = _service.delete_file
    set_file_mode = _service.set_file_mode
else:

    def __getattr__(name):
        """The operations load on first use, so that a program that calls none does not pay for importing them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from mcp_server_fs.application import results
        from mcp_server_fs.entrypoints import default_service

        globals()[name] = getattr(results if name[0].isupper() else default_service.service, name)
        return globals()[name]

    def __dir__():
        return __all__
