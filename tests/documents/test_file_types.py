"""How get_file_info and read_file treat documents, and the owner in get_file_info."""

import gzip
import sys
from pathlib import Path

import pytest

from mcp_server_fs import core
from mcp_server_fs.testing import memory_service
from tests.support.documents import make_notebook, make_pdf, make_tar, make_zip, read_sample, read_samples
from tests.support.results import assert_success, get_error_details

CONTENT_BY_FORMAT = {name.rpartition(".")[2].upper(): content for name, content in read_samples().items()} | {
    "PDF": make_pdf("valid UTF-8"),
    "GZIP": gzip.compress(b"log"),
    "TAR": make_tar({"a.pdf": make_pdf("a")}),
    "ZIP": make_zip({"word/document.xml": "", "a.docx": read_sample("invoice.docx")}),
    "IPYNB": make_notebook({"cell_type": "code", "source": ""}),
}


@pytest.mark.parametrize("expected_format", sorted(CONTENT_BY_FORMAT))
def test_get_file_info_detects_format_from_content(expected_format):
    reply = assert_success(memory_service({"file": CONTENT_BY_FORMAT[expected_format]}).get_file_info("file"))
    assert reply["format"] == expected_format
    assert reply["binary"] == (expected_format not in ("IPYNB", "RTF"))
    assert ("total_lines" in reply) != reply["binary"]


@pytest.mark.parametrize("content", ["", "BZh is a prefix\n", '{"cells": [1, 2]}', "about %PDF-1.4\n"])
def test_get_file_info_gives_no_format_for_text_that_resembles_signature(content):
    assert "format" not in assert_success(memory_service({"a.txt": content}).get_file_info("a.txt"))


@pytest.mark.parametrize("name", ["invoice.pdf", "invoice.docx", "ledger.xls"])
def test_read_file_error_for_document_names_read_document(name):
    assert "read_document" in get_error_details(memory_service(read_samples()).read_file(name))["message"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no uid or gid.")
def test_get_file_info_names_owner_and_group(working_directory):
    reply = assert_success(core.get_file_info("."))
    assert reply["owner"] == Path().owner()
    assert reply["group"] == Path().group()


def test_get_file_info_of_fake_gives_numeric_owner():
    service = memory_service({"a": ""})
    assert assert_success(service.get_file_info("a"))["owner"] == str(service.fs.stat("/a").uid)
