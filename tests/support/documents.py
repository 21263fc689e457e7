"""Builders of documents and archives, and access to the files that LibreOffice saved."""

import io
import json
import tarfile
import zipfile
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parent.parent / "documents" / "data"


def read_sample(name):
    """Return the content of a file that tests/documents/generate_data.py made."""
    return (DATA_DIRECTORY / name).read_bytes()


def read_samples():
    """Return the content of every sample, by name."""
    return {path.name: path.read_bytes() for path in DATA_DIRECTORY.iterdir()}


def make_zip(members):
    """Return a zip archive of members, which maps names to contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name, (2024, 3, 15, 9, 30, 0)), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def replace_zip_members(data, members):
    """Return the zip archive data, with members added or replaced."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return make_zip({name: archive.read(name) for name in archive.namelist()} | members)


def make_tar(members, compression=""):
    """Return a tar archive of members, which maps a name to bytes for a file, or to a str for a symlink."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}", encoding="utf-8") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.mtime = 1710495000  # 2024-03-15 09:30 UTC
            if isinstance(content, str):
                info.type = tarfile.SYMTYPE
                info.linkname = content
                archive.addfile(info)
            else:
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def make_pdf(*page_texts):
    """Return a PDF that is all ASCII, with one line of text on each page. An empty text gives a blank page."""
    references = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(page_texts)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{references}]/Count {len(page_texts)}>>"]
    resources = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for text in page_texts:
        stream = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 288 144]/Resources{resources}/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
    body = "%PDF-1.4\n"
    offsets = ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    count = len(objects) + 1
    trailer = f"trailer<</Size {count}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {count}\n0000000000 65535 f \n{offsets}{trailer}".encode()


def make_notebook(*cells):
    """Return a Jupyter notebook of cells."""
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1).encode()
