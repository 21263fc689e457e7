"""search_text in documents and compressed logs."""

import gc
import gzip
from contextlib import contextmanager

import pytest
from dependency_injector import providers

from mcp_server_fs.adapters.documents import IsolatedDocumentParser
from mcp_server_fs.container import Container
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.documents import make_notebook, make_pdf, make_tar, make_zip, read_sample
from tests.support.results import assert_success, collect_pages, get_error_kind

FILES = {
    "office/invoice.pdf": read_sample("invoice.pdf"),
    "office/ledger.xlsx": read_sample("ledger.xlsx"),
    "office/ascii.pdf": make_pdf("cover", "1,234.50 again"),
    "office/app.log.1.gz": gzip.compress(b"start\r\npaid 1,234.50\r\n"),
    "office/notes.txt": "about 1,234.50\n",
    "office/sums.ipynb": make_notebook({"cell_type": "code", "source": "x = '1,234.50'"}),
    "office/bundle.zip": make_zip({"1,234.50": "1,234.50"}),
    "office/bundle.tar.gz": make_tar({"1,234.50": b"1,234.50"}, "gz"),
    "faulty/encrypted.pdf": read_sample("encrypted.pdf"),
    "faulty/scan.pdf": make_pdf(""),
    "faulty/valid.pdf": make_pdf("valid"),
    "long.gz": gzip.compress("".join(f"line {number}\n" for number in range(1, 100_001)).encode()),
    "gbk.log.gz": gzip.compress("错误\n".encode("gbk")),
}


class CountingParser(IsolatedDocumentParser):
    extraction_count = 0
    open_count = 0

    @contextmanager
    def open_text(self, *arguments):
        self.extraction_count += 1
        self.open_count += 1
        try:
            with super().open_text(*arguments) as extraction:
                yield extraction
        finally:
            self.open_count -= 1


@pytest.fixture(scope="module")
def service():
    """One service, so that the tests share its worker process."""
    return memory_service(FILES)


def test_search_text_with_documents_labels_each_match_with_its_section(service):
    reply = assert_success(service.search_text("office", r"1,234\.50", documents=True))
    assert {path.removeprefix("office/"): lines for path, lines in reply["matches"].items()} == {
        "app.log.1.gz": ["2:paid 1,234.50"],
        "ascii.pdf": ["4:[page 2] 1,234.50 again"],
        "invoice.pdf": ["12:[page 2] Total due: 1,234.50 EUR"],
        "ledger.xlsx": ["4:[sheet 1: 売上] | 緑茶 | 2024年3月15日 | €1,234.50 | 12.5% |"],
        "notes.txt": ["1:about 1,234.50"],
        "sums.ipynb": ["2:[cell 1: code] x = '1,234.50'"],
    }
    assert reply["skipped"] == {"binary": 2}
    line = service.read_document("office/invoice.pdf", start_line=12, end_line=12).data["content"]
    assert line == "Total due: 1,234.50 EUR\n"


def test_search_text_by_default_counts_skipped_documents_and_searches_notebook_as_text(service):
    reply = assert_success(service.search_text("office", r"1,234\.50", output="files"))
    assert [path.removeprefix("office/") for path in reply["files"]] == ["notes.txt", "sums.ipynb"]
    assert reply["skipped"] == {"document": 4, "binary": 2}
    assert any("documents=true" in warning for warning in service.search_text("office", "Total due").data["warnings"])


@pytest.mark.parametrize(
    ("arguments", "expected_names"),
    [
        ({"path": "office/ledger.xlsx"}, ["ledger.xlsx"]),
        ({"path": "office", "glob": "*.pdf"}, ["ascii.pdf", "invoice.pdf"]),
        ({"path": "office", "glob": "*.{xlsx,gz}"}, ["app.log.1.gz", "ledger.xlsx"]),
        ({"path": "office", "glob": "*.txt,invoice.pdf"}, ["invoice.pdf", "notes.txt"]),
    ],
)
def test_search_text_extracts_documents_that_path_or_glob_names(service, arguments, expected_names):
    reply = assert_success(service.search_text(pattern=r"1,234\.50", output="counts", **arguments))
    assert [path.removeprefix("office/") for path in reply["counts"]] == expected_names


def test_search_text_does_not_match_section_labels(service):
    assert assert_success(service.search_text("office/invoice.pdf", "page"))["matches"] == {}


def test_search_text_reports_unreadable_and_scanned_documents_and_continues(service):
    reply = assert_success(service.search_text("faulty", "valid", documents=True))
    assert len(reply["matches"]) == 1
    assert "encrypted.pdf" in reply["warnings"][0] and "password" in reply["warnings"][0]
    warnings = service.search_text("faulty", "absent", documents=True).data["warnings"]
    assert any("scan.pdf" in warning and "read_image" in warning for warning in warnings)
    assert get_error_kind(service.search_text("faulty/encrypted.pdf", "a")) == "format_unsupported"


def test_search_text_pages_through_compressed_log_without_losing_lines(service):
    pages = collect_pages(service.search_text, "matches", path="long.gz", pattern="0000$", max_chars=250)
    lines = [line for page in pages for line in page["long.gz"]]
    assert len(pages) > 1
    assert lines == [f"{number}:line {number}" for number in range(10_000, 100_001, 10_000)]


def test_search_text_applies_encoding_to_compressed_text(service):
    assert service.search_text("gbk.log.gz", "错误", encoding="gbk").data["matches"] == {"gbk.log.gz": ["1:错误"]}


def test_repeated_search_extracts_only_changed_documents():
    fs = MemoryFileSystem({"a.pdf": make_pdf("old", "old"), "b.gz": gzip.compress(b"old\n" * 200_000)})
    parser = CountingParser()
    service = Container(filesystem=providers.Object(fs), documents=providers.Object(parser)).service()
    for pattern in ("old", "o"):
        assert service.search_text("/", pattern, documents=True, output="files").data["files"] == ["a.pdf", "b.gz"]
    assert parser.extraction_count == 2
    fs.seed({"a.pdf": make_pdf("new", "new")})
    assert service.search_text("/", "new", documents=True, output="files").data["files"] == ["a.pdf"]
    assert parser.extraction_count == 3


def test_search_that_fills_its_reply_inside_large_stream_releases_its_worker():
    parser = CountingParser()
    fs = MemoryFileSystem({"large.gz": gzip.compress(b"a long enough line\n" * 2**16) * 40})
    service = Container(filesystem=providers.Object(fs), documents=providers.Object(parser)).service()
    gc.disable()
    try:
        assert assert_success(service.search_text("large.gz", "line", max_chars=300))["truncated"]
        assert parser.open_count == 0
    finally:
        gc.enable()
