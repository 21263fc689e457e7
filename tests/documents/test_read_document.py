"""read_document on documents, notebooks, compressed text and archives."""

import bz2
import gzip
import lzma
import zipfile
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_server_fs import Options
from mcp_server_fs.domain.files.document_lines import select_lines
from mcp_server_fs.domain.ports.documents import DocumentInfo, Extraction, TextChunk
from mcp_server_fs.testing import memory_service
from tests.support.documents import (
    make_notebook,
    make_pdf,
    make_tar,
    make_zip,
    read_sample,
    read_samples,
    replace_zip_members,
)
from tests.support.results import assert_success, get_error_details, get_error_kind

INVOICE_TABLE = """| Item | Quantity | Amount |
| --- | --- | --- |
| 緑茶 | 12 | 1,080.00 |
| Café crème | 3 | 154.50 |
"""
LEDGER_TEXT = """--- sheet 1: 売上 ---
| Item | Date | Amount | Rate |
| --- | --- | --- | --- |
| 緑茶 | 2024年3月15日 | €1,234.50 | 12.5% |
| Hidden \\| row | 2023年12月1日 | -€7.00 | 100.0% |
--- sheet 2: Notes ---
| Note |
| --- |
| Audit in April |
"""
LOG_LINES = [f"{number} リクエスト ok\n" for number in range(1, 50_001)]


@pytest.fixture(scope="module")
def service():
    """One service, so that the tests share its worker process."""
    return memory_service(read_samples())


@pytest.fixture
def read_content(service):
    """A function that stores bytes under a name, and returns the result of read_document on them."""

    def read_stored_file(name, data, **arguments):
        service.fs.seed({name: data})
        return service.read_document(name, **arguments)

    return read_stored_file


@pytest.mark.parametrize("extension", ["pdf", "docx", "doc", "odt", "epub", "rtf"])
def test_read_document_returns_all_text_and_markdown_table_of_text_document(service, extension):
    reply = assert_success(service.read_document(f"invoice.{extension}"))
    assert reply["format"] == extension.upper()
    for expected in ("Invoice 請求書", "to 東京支店, payable", INVOICE_TABLE, "Total due: 1,234.50 EUR", "감사합니다"):
        assert expected in reply["content"]


@pytest.mark.parametrize("extension", ["pdf", "docx", "odt"])
def test_read_document_marks_heading_and_includes_page_footer(service, extension):
    content = assert_success(service.read_document(f"invoice.{extension}"))["content"]
    assert "# Invoice 請求書" in content.splitlines()
    assert "Tanaka Trading, VAT DE-4471" in content


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_read_document_returns_displayed_values_and_hidden_rows_of_spreadsheet(service, extension):
    reply = assert_success(service.read_document(f"ledger.{extension}"))
    assert reply["content"] == LEDGER_TEXT
    assert reply["sheets"] == ["売上", "Notes"]
    assert service.read_document(f"ledger.{extension}", pages="2").data["content"].startswith("--- sheet 2: Notes")


def test_read_document_reads_xlsx_with_inline_strings_gaps_and_uncalculated_formula(read_content):
    sheet = (
        '<x:worksheet xmlns:x="http://purl.oclc.org/ooxml/spreadsheetml/main"><x:sheetData>'
        '<x:row><x:c t="inlineStr"><x:is><x:r><x:t>a_x000A_</x:t></x:r><x:r><x:t>b</x:t></x:r>'
        '<x:rPh><x:t>guide</x:t></x:rPh></x:is></x:c><x:c t="b"><x:v>1</x:v></x:c></x:row>'
        '<x:row r="900"><x:c r="B900"><x:v>0.30000000000000004</x:v></x:c>'
        '<x:c r="XFD900"><x:f>B900*2</x:f><x:v/></x:c></x:row></x:sheetData></x:worksheet>'
    )
    data = replace_zip_members(read_sample("ledger.xlsx"), {"xl/worksheets/sheet2.xml": sheet})
    lines = assert_success(read_content("sparse.xlsx", data, pages=2))["content"].splitlines()
    assert lines[1:] == ["| a<br>b | TRUE |  |", "| --- | --- | --- |", "|  | 0.3 | =B900*2 |"]


def test_read_document_repeats_header_only_where_long_sheet_gains_column(read_content):
    rows = "".join(f"<row><c><v>{number}</v></c></row>" for number in range(10_001))
    sheet = f'<worksheet xmlns="u"><sheetData>{rows}<row><c r="C1"><v>7</v></c></row></sheetData></worksheet>'
    data = replace_zip_members(read_sample("ledger.xlsx"), {"xl/worksheets/sheet2.xml": sheet})
    reply = assert_success(read_content("long.xlsx", data, pages=2, start_line=4, max_chars=10**6))
    expected_lines = [f"| {number} |" for number in range(1, 10_001)] + ["| 0 |  |", "| --- | --- |", "|  | 7 |"]
    assert reply["content"].splitlines() == expected_lines
    assert read_content("long.xlsx", data, pages=2, start_line=-1).data["section"] == "sheet 2: Notes"


@pytest.mark.parametrize("extension", ["pptx", "odp"])
def test_read_document_labels_every_slide_including_empty_one(service, extension):
    content = assert_success(service.read_document(f"review.{extension}"))["content"]
    assert (
        content
        == f"--- slide 1 ---\nQuarterly review 四半期\n--- slide 2 ---\n--- slide 3 ---\nOrders\n\n{INVOICE_TABLE}"
    )


@pytest.mark.parametrize(
    ("pages", "expected_numbers"),
    [("2", [2]), (2, [2]), ("2-3", [2, 3]), (" 4 , 1 ", [1, 4]), ("3-", [3, 4]), ("3-99", [3, 4]), ([1, 3], [1, 3])],
)
def test_read_document_returns_only_selected_pages(read_content, pages, expected_numbers):
    reply = assert_success(read_content("four.pdf", make_pdf("text 1", "text 2", "text 3", "text 4"), pages=pages))
    assert reply["content"] == "".join(f"--- page {number} ---\ntext {number}\n" for number in expected_numbers)
    assert reply["total_pages"] == 4


@pytest.mark.parametrize(
    ("name", "arguments", "expected_message"),
    [
        ("invoice.pdf", {"pages": "4"}, "the last page is 3"),
        ("invoice.pdf", {"pages": "3-1"}, "ascending"),
        ("invoice.pdf", {"pages": "first"}, '"3-5,8"'),
        ("invoice.docx", {"pages": "1"}, "no fixed pages"),
        ("invoice.pdf", {"member": "a"}, "not a zip or tar"),
        ("invoice.pdf", {"start_line": 3, "end_line": 2}, "before start_line"),
    ],
)
def test_read_document_rejects_invalid_selection(service, name, arguments, expected_message):
    details = get_error_details(service.read_document(name, **arguments))
    assert details["kind"] == "invalid_argument"
    assert expected_message in details["message"]


def test_read_document_reports_page_without_text_layer(read_content):
    content = assert_success(read_content("scan.pdf", make_pdf("cover", "")))["content"]
    assert content.endswith("--- page 2 has no text layer; view it with read_image(page=2) ---\n")


@pytest.mark.parametrize("name", ["invoice.pdf", "ledger.xls", "ledger.xlsx", "review.odp", "invoice.doc"])
def test_read_document_detects_format_without_extension(service, read_content, name):
    assert read_content("download", read_sample(name)).data["content"] == service.read_document(name).data["content"]


@pytest.mark.parametrize("name", ["invoice.pdf", "invoice.docx", "ledger.xlsx"])
def test_read_document_continuations_concatenate_to_whole_text(service, name):
    reply = assert_success(service.read_document(name, max_chars=80))
    content = reply["content"]
    while reply["truncated"]:
        reply = assert_success(service.read_document(name, max_chars=80, start_line=reply["next_start_line"]))
        content += reply["content"]
    assert content == service.read_document(name).data["content"]


def test_read_document_names_section_of_range_that_starts_inside_it(service):
    assert service.read_document("ledger.xlsx", start_line=7).data["section"] == "sheet 2: Notes"


def test_read_document_shows_notebook_sources_and_short_outputs_without_base64(read_content):
    image = "iVBORw0KGgo" * 1000
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["\x1b[32mstart\x1b[0m\n", "x" * 5000, "\nend\n"]},
        {"output_type": "display_data", "data": {"image/png": image, "text/plain": ["<Figure>"]}},
        {"output_type": "error", "ename": "KeyError", "evalue": "'a'", "traceback": ["long"]},
    ]
    notebook = make_notebook(
        {"cell_type": "markdown", "source": f"# 題\n![](data:image/png;base64,{image})"},
        {"cell_type": "code", "source": ["a = 1\n", "plot(a)"], "outputs": outputs},
    )
    content = assert_success(read_content("a.ipynb", notebook))["content"]
    assert content.startswith(
        "--- cell 1: markdown ---\n# 題\n![](data:image/png;base64,…)\n"
        "--- cell 2: code ---\na = 1\nplot(a)\n[output]\nstart\nxxx"
    )
    assert content.endswith("x\nend\n[image/png] <Figure>\nKeyError: 'a'\n")
    assert len(content) < 1200


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lambda data: lzma.compress(data, preset=0)])
def test_read_document_selects_lines_of_concatenated_compressed_streams(read_content, compress):
    data = compress("".join(LOG_LINES[:100]).encode()) + compress("".join(LOG_LINES[100:]).encode())
    middle = assert_success(read_content("app.log.1", data, start_line=30_000, end_line=30_001))
    assert middle["content"] == "".join(LOG_LINES[29_999:30_001])
    tail = assert_success(read_content("app.log.1", data, start_line=-2))
    assert tail["content"] == "".join(LOG_LINES[-2:])
    assert tail["line_range"] == "49999-50000"


def test_read_document_reads_start_of_incomplete_gzip_and_reports_missing_end(read_content):
    data = gzip.compress("".join(LOG_LINES).encode())[:-100]
    assert assert_success(read_content("partial.gz", data, end_line=1))["content"] == LOG_LINES[0]
    assert get_error_kind(read_content("partial.gz", data, start_line=-1)) == "invalid"


@settings(max_examples=1500)
@given(
    text=st.text("a語\n", max_size=60),
    chunk_bytes=st.integers(1, 12),
    start_line=st.integers(-12, 12).filter(bool),
    end_line=st.none() | st.integers(-12, 12).filter(bool),
    max_chars=st.integers(1, 12),
    is_incremental=st.booleans(),
)
def test_select_lines_equals_slice_of_lines(text, chunk_bytes, start_line, end_line, max_chars, is_incremental):
    data = text.encode()
    chunks = (TextChunk(data[offset : offset + chunk_bytes]) for offset in range(0, len(data), chunk_bytes))
    extraction = Extraction(DocumentInfo("GZIP", is_incremental=is_incremental), chunks)
    selected = select_lines(extraction, start_line, end_line, max_chars)
    lines = text.splitlines(keepends=True)
    stop = end_line if end_line is None or end_line > 0 else (end_line + 1 or None)
    expected = "".join(lines[start_line - (start_line > 0) : stop])
    assert selected.is_truncated == (len(expected) > max_chars)
    if selected.is_truncated:
        expected = expected[: expected.rfind("\n", 0, max_chars) + 1 or max_chars]
    assert selected.text == expected
    assert selected.total_lines in (None, len(lines))


@pytest.mark.parametrize("make_archive", [make_zip, make_tar, lambda members: make_tar(members, "gz")])
def test_read_document_lists_archive_and_reads_each_member(read_content, make_archive):
    members = {"docs/résumé.txt": b"\xef\xbb\xbfhello", "two\nlines": b"x", "a.log.gz": gzip.compress(b"log\n")}
    data = make_archive(members | {"ledger.xlsx": read_sample("ledger.xlsx")})
    lines = assert_success(read_content("bundle", data))["content"].splitlines()
    assert lines[:2] == ["docs/résumé.txt\t8\t2024-03-15 09:30", "two\\nlines\t1\t2024-03-15 09:30"]
    contents = [assert_success(read_content("bundle", data, member=line.split("\t")[0]))["content"] for line in lines]
    assert contents == ["hello", "x", "log\n", LEDGER_TEXT]
    details = get_error_details(read_content("bundle", data, member="résumé.txt"))
    assert details["kind"] == "not_found"
    assert "Did you mean 'docs/résumé.txt'?" in details["message"]


def test_read_document_does_not_follow_symlink_member(read_content):
    data = make_tar({"link": "/invoice.rtf"})
    assert assert_success(read_content("links.tar", data))["content"].startswith("link -> /invoice.rtf\t")
    assert get_error_kind(read_content("links.tar", data, member="link")) == "not_a_file"


def test_read_document_rejects_encrypted_pdf_and_zip_member(service, read_content):
    archive = bytearray(make_zip({"a.txt": b"a"}))
    archive[archive.index(b"PK\x01\x02") + 8] |= 1
    for result in (service.read_document("encrypted.pdf"), read_content("a.zip", bytes(archive), member="a.txt")):
        assert get_error_details(result)["encrypted"]


@pytest.mark.parametrize("name", ["invoice.pdf", "invoice.docx", "ledger.xlsx", "ledger.xls", "review.pptx"])
def test_read_document_rejects_truncated_file_and_then_reads_intact_one(service, read_content, name):
    data = read_sample(name)
    assert get_error_kind(read_content("half-" + name, data[: len(data) // 2])) == "invalid"
    assert_success(service.read_document(name, end_line=1))


def test_read_document_rejects_package_whose_declared_size_exceeds_limit(read_content):
    buffer = BytesIO(read_sample("invoice.docx"))
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("word/large.xml", "<a/>")
        archive.getinfo("word/large.xml").file_size = 2**30
    assert get_error_kind(read_content("large.docx", buffer.getvalue())) == "too_large"


def test_read_document_rejects_binary_content_and_deep_nesting(read_content):
    assert get_error_kind(read_content("zeros.gz", gzip.compress(bytes(100)))) == "binary"
    data = b"text"
    for _ in range(6):
        data = gzip.compress(data)
    assert get_error_kind(read_content("nested.gz", data)) == "too_large"


def test_read_document_rejects_path_outside_roots():
    service = memory_service({"/root/a": "", "/b.pdf": make_pdf("b")}, Options(roots=["/root"]))
    assert get_error_kind(service.read_document("/b.pdf")) == "outside_roots"
