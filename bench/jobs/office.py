"""Jobs in generated office directories: find an invoice, sort downloads and undo that, and find duplicates."""

import calendar
import io
import random
import re
from collections import Counter, defaultdict
from functools import cache

import pypdfium2

from bench.jobs.agent import Job, Scenario, Scripts, list_files_with_reference, read_files, write_files
from tests.support.documents import make_pdf

DOWNLOAD_COUNT = 200
DOWNLOAD_EXTENSIONS = ("pdf", "jpg", "zip", "docx", "mp3")
PHOTO_COUNT = 100
DUPLICATE_COUNT = 10
_MARCH = 3


def _make_binary_content(generator):
    return b"\0\xff" + generator.randbytes(generator.randrange(2000, 60_000))


# Find the invoice of March among those of a year, and its total. The names do not tell the month.


def _format_invoice_name(month):
    return f"scan_{month * 7919 % 10_000:04}.pdf"


def _format_total(month):
    return f"{month * 417.35:,.2f}"


def create_invoices(root_path):
    for month in range(1, 13):
        page_texts = [
            f"Invoice {1000 + month} of 14 {calendar.month_name[month]} 2026",
            f"Total EUR {_format_total(month)}",
        ]
        compressed_pdf = io.BytesIO()
        pypdfium2.PdfDocument(make_pdf(*page_texts)).save(compressed_pdf)
        assert b"Total" not in compressed_pdf.getvalue()
        write_files(root_path, {_format_invoice_name(month): compressed_pdf.getvalue()})


def find_invoice_with_current(agent):
    [path] = agent.call_tool("search_text", pattern="March", documents=True, output="files").split("\n")
    return {path: re.search(r"Total EUR (\S+)", agent.call_tool("read_document", path=path))[1]}


def check_invoice(_root_path, answer):
    assert answer == {_format_invoice_name(_MARCH): _format_total(_MARCH)}


# Move each download to a directory that is named after its extension.


@cache
def make_downloads():
    generator = random.Random(0)
    stems = ("report", "IMG", "statement", "export", "attachment", "ticket")
    names = [
        f"{generator.choice(stems)}_{index:04}.{generator.choice(DOWNLOAD_EXTENSIONS)}"
        for index in range(DOWNLOAD_COUNT)
    ]
    return {name: _make_binary_content(generator) for name in names}


def create_downloads(root_path):
    write_files(root_path, make_downloads())


def _get_extension(name):
    return name.rpartition(".")[2]


def _get_sorted_path(name):
    return f"{_get_extension(name)}/{name}"


def sort_with_current(agent):
    names = agent.call_tool("search_files", pattern="*").split("\n")
    for extension in sorted(set(map(_get_extension, names))):
        agent.call_changing_tool("move_file", source=".", destination=extension, glob=f"*.{extension}")


def sort_with_previous(agent):
    """Its description limits apply_patch to UTF-8 files, but a rename in git's format moves any file."""
    patch = ""
    for name in agent.call_json_tool("search_files", path=".", pattern="*")["files"]:
        new_path = _get_sorted_path(name)
        patch += f"diff --git a/{name} b/{new_path}\nrename from {name}\nrename to {new_path}\n"
    agent.call_json_tool("apply_patch", patch=patch)


def sort_with_reference(agent):
    agent.file_names = list_files_with_reference(agent)
    for extension in sorted(set(map(_get_extension, agent.file_names))):
        agent.call_tool("create_directory", path=extension)
    for name in agent.file_names:
        agent.call_tool("move_file", source=name, destination=_get_sorted_path(name))


def check_sort(root_path, _answer):
    assert read_files(root_path) == {_get_sorted_path(name): content for name, content in make_downloads().items()}


# Move them back.


def undo_sort_with_current(agent):
    agent.call_tool("undo", change_id=agent.change_ids[0], include_later=True)


def undo_sort_with_previous(agent):
    agent.call_tool("undo", change_id=agent.change_ids[0])


def undo_sort_with_reference(agent):
    """It cannot delete the empty directories, and the check allows that."""
    for name in agent.file_names:
        agent.call_tool("move_file", source=_get_sorted_path(name), destination=name)


def check_undone_sort(root_path, _answer):
    assert read_files(root_path) == make_downloads()


# Find the photos with equal content. The reference server has no digest, and could only return them as base64.


def create_photos(root_path):
    generator = random.Random(1)
    contents = [_make_binary_content(generator) for _ in range(PHOTO_COUNT - DUPLICATE_COUNT - 1)]
    contents += [*contents[:DUPLICATE_COUNT], contents[-1][::-1]]  # The last has an equal size, but is no duplicate.
    generator.shuffle(contents)
    write_files(root_path, {f"IMG_{index:04}.jpg": content for index, content in enumerate(contents)})


def _select_duplicates(key_by_path):
    """Return the sorted groups of paths that have equal keys."""
    paths_by_key = defaultdict(list)
    for path, key in sorted(key_by_path.items()):
        paths_by_key[key].append(path)
    return [paths for paths in paths_by_key.values() if len(paths) > 1]


def find_duplicates_with_current(agent):
    groups = re.split(r"^# .*\n", agent.call_tool("search_files", duplicates=True), flags=re.MULTILINE)
    return sorted(sorted(group.split()) for group in groups[1:])


def find_duplicates_with_previous(agent):
    size_by_path = {path: size for path, _, size in agent.call_json_tool("list_directory", path=".")["entries"]}
    size_counts = Counter(size_by_path.values())
    paths = [path for path, size in size_by_path.items() if size_counts[size] > 1]
    return _select_duplicates({path: agent.call_json_tool("get_file_info", path=path)["version"] for path in paths})


def check_duplicates(root_path, answer):
    assert answer == _select_duplicates(read_files(root_path))
    assert len(answer) == DUPLICATE_COUNT


SCENARIOS = [
    Scenario(
        create_invoices,
        [Job("find the March invoice and its total", Scripts(find_invoice_with_current), check_invoice)],
    ),
    Scenario(
        create_downloads,
        [
            Job(
                "sort 200 downloads by type",
                Scripts(sort_with_current, sort_with_previous, sort_with_reference),
                check_sort,
            ),
            Job(
                "undo that",
                Scripts(undo_sort_with_current, undo_sort_with_previous, undo_sort_with_reference),
                check_undone_sort,
            ),
        ],
    ),
    Scenario(
        create_photos,
        [
            Job(
                "find duplicates",
                Scripts(find_duplicates_with_current, find_duplicates_with_previous),
                check_duplicates,
            )
        ],
    ),
]
