"""Converts text to and from UTF-8, the encoding that all editing works in. An encoding is never guessed."""

import codecs

from ..errors import FileError, make_argument_error

UTF8 = "utf-8"
BOM = codecs.BOM_UTF8

_NON_FILE_CODECS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}
_BIG_ENDIAN_BOMS = {"utf-16": codecs.BOM_UTF16_BE, "utf-32": codecs.BOM_UTF32_BE}
_VALIDATION_CHUNK_BYTES = 16 * 1024  # larger chunks fragment the heap
_BINARY_PROBE_BYTES = 8000  # as in git


def normalize_codec_name(encoding: str) -> str:
    """Return Python's canonical name for `encoding`, which must be a text codec."""
    if encoding == UTF8:
        return UTF8
    try:
        "a".encode(encoding)
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        name = "undefined"
    if name in _NON_FILE_CODECS:
        raise make_argument_error(
            f"encoding {encoding[:40]!r} is not a text codec. Pass a Python codec name, such as gbk, cp1252 or utf-16."
        )
    return name


def get_bom_preserving_codec(codec: str, header: bytes) -> str:
    """Return the variant of `codec` that neither drops nor adds a BOM, for a file that starts with `header`."""
    if codec in _BIG_ENDIAN_BOMS:
        return codec + ("-be" if header.startswith(_BIG_ENDIAN_BOMS[codec]) else "-le")
    return UTF8 if codec == "utf-8-sig" else codec


def get_bom_length(data: bytes) -> int:
    """Return the length of the UTF-8 BOM that `data` starts with, or 0."""
    return len(BOM) if data.startswith(BOM) else 0


def is_binary(header: bytes) -> bool:
    """Return whether git would treat a file that starts with `header` as binary."""
    return header.find(0, 0, _BINARY_PROBE_BYTES) >= 0


def detect_utf16(header: bytes) -> str | None:
    """Return the codec of a file that starts with `header`, if it has a UTF-16 BOM or a NUL in every other byte."""
    if not is_binary(header) and not header.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    sample = header[:_BINARY_PROBE_BYTES]
    for codec, high_index in (("utf-16-le", 1), ("utf-16-be", 0)):
        has_high_nuls = 4 * sample[high_index::2].count(0) > len(sample) >= 4
        has_low_nuls = 20 * sample[1 - high_index :: 2].count(0) > len(sample)
        if sample.startswith("\ufeff".encode(codec)) or (has_high_nuls and not has_low_nuls):
            return codec
    return None


def make_decode_error(codec: str, offset: int) -> FileError:
    """Return the error for a file whose bytes at `offset` are invalid in `codec`."""
    return FileError(
        "undecodable",
        f"The file is not valid {codec} at byte offset {offset}. If it is text, pass its `encoding` "
        '(such as gbk, cp1252 or utf-16), or call read_file with errors="replace". For a PDF, an Office file, '
        "an archive or a compressed file, use read_document; for an image, read_image; "
        'for its bytes, read_file with encoding="base64" or "hex".',
        byte_offset=offset,
    )


def encode_text(text: str, codec: str = UTF8) -> bytes:
    """Encode `text`, with one BOM at most."""
    if text[:1] == "\ufeff" and "".encode(codec):  # the codec writes the BOM itself
        text = text[1:]
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:
        code_point = ord(error.object[error.start])
        raise FileError("unencodable", f"The character U+{code_point:04X} cannot be encoded as {codec}.") from None


def check_utf8(data: bytes) -> None:
    """Raise unless `data` is valid UTF-8. It is decoded in chunks, since a decoded copy can be four times the size."""
    offset = len(data) if data.isascii() else 0
    while offset < len(data):
        end = offset + _VALIDATION_CHUNK_BYTES
        try:
            _, consumed_bytes = codecs.utf_8_decode(memoryview(data)[offset:end], "strict", end >= len(data))
        except UnicodeDecodeError as error:
            raise make_decode_error(UTF8, offset + error.start) from None
        offset += consumed_bytes


def transcode_to_utf8(data: bytes, codec: str) -> bytes:
    """Return the UTF-8 text of a file that is about to be edited."""
    if codec == UTF8:
        check_utf8(data)
        return data
    try:
        return encode_text(data.decode(codec))
    except UnicodeDecodeError as error:
        raise make_decode_error(codec, error.start) from None
