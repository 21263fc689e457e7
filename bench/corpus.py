"""Benchmark inputs. Source code comes from this interpreter's library and packages; other data is generated."""

import io
import random
import sysconfig
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from PIL import Image

MB = 1_000_000
LOG_PERIOD_LINES = 3600


class SourceFile(NamedTuple):
    relative_path: str
    content: bytes


@cache
def load_source_files():
    """Return the UTF-8 Python files of the standard library and the installed packages, without CR or NUL bytes."""
    content_by_path = {}
    for root_path in {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")}:
        for path in root_path.rglob("*.py"):
            relative_path = path.relative_to(root_path)
            content = path.read_bytes()
            is_utf8 = content.decode(errors="replace").encode() == content
            if is_utf8 and "site-packages" not in relative_path.parts:
                content_by_path[relative_path.as_posix()] = content.replace(b"\r", b"").replace(b"\0", b"")
    return [SourceFile(path, content) for path, content in sorted(content_by_path.items())]


def truncate_to_lines(content, max_bytes):
    """Return the complete lines in the first max_bytes of content."""
    return content[: content.rfind(b"\n", 0, max_bytes) + 1]


def _repeat_to_size(chunks, max_bytes):
    """Concatenate chunks cyclically, and return the complete lines in the first max_bytes."""
    repeated_chunks = cycle(chunks)
    content = bytearray()
    while len(content) < max_bytes:
        content += next(repeated_chunks)
    return bytes(truncate_to_lines(content, max_bytes))


def make_source_text(byte_count):
    return _repeat_to_size((file.content for file in load_source_files()), byte_count)


def make_crlf_text(byte_count):
    return make_source_text(byte_count).replace(b"\n", b"\r\n")


def make_cjk_text(byte_count):
    rng = random.Random(0)
    characters = [chr(code_point) for code_point in range(0x4E00, 0x5A00)]
    lines = [("".join(rng.choices(characters, k=rng.randint(5, 60))) + "。\n").encode() for _ in range(5000)]
    return _repeat_to_size(lines, byte_count)


def make_log_text(byte_count):
    """Return a log that repeats every LOG_PERIOD_LINES lines."""
    template = b"2027-01-01T00:%02d:%02d INFO worker-%d request handled status=200 path=/api/v1/items\n"
    lines = (template % (second // 60, second % 60, second % 4) for second in range(LOG_PERIOD_LINES))
    return _repeat_to_size([b"".join(lines)], byte_count)


TEXT_FACTORIES = {"source": make_source_text, "CJK": make_cjk_text, "CRLF": make_crlf_text, "log": make_log_text}


def format_marker(marker_index, value):
    return f"marker_{marker_index:03} = {value}"


def insert_markers(content, marker_count=1):
    """Insert marker_count unique, evenly spaced lines into content. Each is a marker with the value 0."""
    line_ending = b"\r\n" if b"\r\n" in content[:4096] else b"\n"
    chunks = []
    start = 0
    for marker_index in range(marker_count):
        end = content.find(b"\n", len(content) * (2 * marker_index + 1) // (2 * marker_count)) + 1
        chunks += [content[start:end], format_marker(marker_index, 0).encode() + line_ending]
        start = end
    return b"".join([*chunks, content[start:]])


def create_marked_modules(directory, file_count, suffix=".py"):
    """Create real modules of about 10 KB in directory, each with one marker, and return their paths.

    They are whole and end in the marker, so that the syntax check finds them valid, as it does in a real project.
    """
    directory.mkdir(exist_ok=True)
    contents = (file.content for file in load_source_files() if 8000 < len(file.content) < 12_000)
    paths = [directory / f"{index}{suffix}" for index in range(file_count)]
    for path, content in zip(paths, cycle(contents)):
        path.write_bytes(content + f"\n{format_marker(0, 0)}\n".encode())
    return paths


def make_marker_edits(value, marker_count=1):
    """Return the `edits` argument that changes each marker from value to value + 1."""
    return [
        {"oldText": format_marker(index, value), "newText": format_marker(index, value + 1)}
        for index in range(marker_count)
    ]


def make_marker_patch(paths, value):
    """Return a patch that changes the first marker in each of paths from value to value + 1."""
    hunk = f"-{format_marker(0, value)}\n+{format_marker(0, value + 1)}\n"
    file_patches = "".join(f"*** Update File: {path}\n{hunk}" for path in paths)
    return f"*** Begin Patch\n{file_patches}*** End Patch"


def make_marker_replacement(directory, value):
    """Return the arguments of a replace_text that changes the first marker in each file from value to value + 1."""
    return {"path": str(directory), "pattern": format_marker(0, value), "replacement": format_marker(0, value + 1)}


def create_source_tree(root_path, file_count, total_bytes):
    """Copy file_count source files to root_path, truncating or repeating each by one factor to reach total_bytes."""
    source_files = load_source_files()
    selected_files = list(islice(cycle(source_files), file_count))
    scale = total_bytes / sum(len(file.content) for file in selected_files)
    for index, file in enumerate(selected_files):
        path = root_path / f"copy{index // len(source_files)}" / file.relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        scaled_content = (file.content * (int(scale) + 1))[: int(len(file.content) * scale)]
        path.write_bytes(scaled_content.decode(errors="ignore").encode())
    (root_path / ".gitignore").write_text("*.pyc\n__pycache__/\n/build/\n.venv/\n")


def _encode_noisy_gradient(image_format, scale):
    """Return an encoded image of 4 * scale by 3 * scale pixels."""
    rng = random.Random(0)
    gradient = Image.frombytes("RGB", (32, 24), rng.randbytes(32 * 24 * 3)).resize((scale * 4, scale * 3))
    noise = Image.frombytes("RGB", gradient.size, rng.randbytes(gradient.width * gradient.height * 3))
    buffer = io.BytesIO()
    Image.blend(gradient, noise, 0.08).save(buffer, image_format, quality=92)
    return buffer.getvalue()


def make_photo(image_format, byte_count):
    """Return an image of about byte_count bytes that compresses like a photograph."""
    scale = 100
    for _ in range(3):
        scale = round(scale * (byte_count / len(_encode_noisy_gradient(image_format, scale))) ** 0.5)
    return _encode_noisy_gradient(image_format, scale)
