"""Compare read_document with markitdown: the time to extract a whole document, and the words that it lacks.

Without files, LibreOffice generates one document of each format, whose words are known. For other files, markitdown's
words are the reference. Both programs are timed in a running process, and read_document without its cache.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
import time
import unicodedata
from pathlib import Path
from typing import NamedTuple

from mcp_server_fs.container import Container
from mcp_server_fs.domain.limits import MAX_REPLY_CHARS
from tests.documents import generate_data as odf

RUN_COUNT = 3
WORDS = "the invoice total of each quarter was reviewed by our café in 東京 with 緑茶 and 고객 before delivery".split()  # noqa: SIM905
MARKITDOWN_PROGRAM = f"""
import json, sys, time
from markitdown import MarkItDown
converter = MarkItDown()
for path in sys.argv[1:]:
    durations = []
    for _ in range({RUN_COUNT}):
        start_time = time.perf_counter()
        text = converter.convert(path).markdown
        durations.append(time.perf_counter() - start_time)
    print(json.dumps([min(durations), text]))
"""


class Conversion(NamedTuple):
    seconds: float
    text: str


def make_sentence(generator, word_count):
    """Return words that end in a unique one, so that a missing sentence is detected."""
    return " ".join(generator.choices(WORDS, k=word_count)) + f" id{generator.getrandbits(40):x}"


def make_rows(generator, row_count):
    return [[make_sentence(generator, 1) for _ in range(3)] for _ in range(row_count)]


def generate_documents(directory):
    """Return the path of each generated document, with the text that it was made from."""
    generator = random.Random(1)
    report = "".join(
        odf.make_heading(make_sentence(generator, 2))
        + "".join(odf.make_paragraph(make_sentence(generator, 90)) for _ in range(5))
        + odf.make_table(f"Table{index}", make_rows(generator, 8))
        for index in range(30)
    )
    sales_rows = "".join(
        odf.make_sheet_row(make_sentence(generator, 2), f"2024-03-{index % 28 + 1:02}", index * 1.25, index / 8000)
        for index in range(5000)
    )
    sales = odf.make_table("Sales", [["Item", "Date", "Amount", "Rate"]], sales_rows)
    slides = "".join(
        odf.make_slide(odf.make_text_box(make_sentence(generator, 30)), odf.make_table("T", make_rows(generator, 4)))
        for _ in range(60)
    )
    sources = [
        ("report.fodt", "text", odf.TEXT_STYLES, report, ["pdf", "docx", "epub"]),
        ("sales.fods", "spreadsheet", odf.SHEET_STYLES, sales, ["xlsx", "xls"]),
        ("slides.fodp", "presentation", "", slides, ["pptx"]),
    ]
    text_by_path = {}
    for name, kind, styles, body, extensions in sources:
        source = directory / name
        source.write_text(odf.make_document(kind, styles, body), "utf-8")
        for extension in extensions:
            odf.convert_file(source, extension, directory)
            text_by_path[source.with_suffix("." + extension)] = re.sub("<[^>]*>", " ", body)
    return text_by_path


def run_read_document(parser, path):
    durations = []
    for _ in range(RUN_COUNT):
        service = Container(documents=parser).service()  # the same worker, and an empty cache
        start_time = time.perf_counter()
        reply = service.read_document(path, max_chars=MAX_REPLY_CHARS).get_value()
        durations.append(time.perf_counter() - start_time)
    return Conversion(min(durations), reply["content"])


def run_markitdown(python, paths):
    output = subprocess.check_output([python, "-c", MARKITDOWN_PROGRAM, *paths])
    return [Conversion(*json.loads(line)) for line in output.splitlines()]


def split_words(text):
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).replace("<br>", " "))


def find_missing_words(expected_text, text):
    """Spaces are ignored, because a line can break inside a word."""
    characters = "".join(split_words(text))
    return sorted(word for word in set(split_words(expected_text)) - set(split_words(text)) if word not in characters)


def main():
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("python", help="an interpreter that has markitdown[pdf,docx,xlsx,xls,pptx]")
    argument_parser.add_argument("files", nargs="*", type=Path)
    arguments = argument_parser.parse_args()
    parser = Container().documents
    with tempfile.TemporaryDirectory() as directory:
        text_by_path = dict.fromkeys(arguments.files) or generate_documents(Path(directory))
        print("| File | read_document | markitdown | Ratio | Distinct words | Missing |\n|---|---|---|---|---|---|")
        for path, baseline in zip(text_by_path, run_markitdown(arguments.python, text_by_path), strict=True):
            conversion = run_read_document(parser, path)
            expected_text = text_by_path[path] or baseline.text
            missing_words = find_missing_words(expected_text, conversion.text)
            print(
                f"| {path.name} | {conversion.seconds * 1000:,.0f} ms | {baseline.seconds * 1000:,.0f} ms "
                f"| {baseline.seconds / conversion.seconds:.1f} | {len(set(split_words(expected_text))):,} "
                f"| {' '.join([str(len(missing_words)), *missing_words[:8]])} |"
            )


if __name__ == "__main__":
    main()
