"""Formats the header of a definition."""

MAX_SIGNATURE_CHARS = 200

_MAX_HEADER_BYTES = 2000


def format_signature(text: bytes, start: int, end: int) -> str:
    """Return `text[start:end]` on one line, without the punctuation that introduces a body or a value."""
    header = text[start:end][:_MAX_HEADER_BYTES].decode(errors="replace").strip()
    if "\n" in header or "  " in header or "\t" in header:
        header = " ".join(header.split()).replace("( ", "(").replace(", )", ")").replace(" )", ")")
    signature = header.removesuffix("=>").rstrip(" :;={")
    return signature if len(signature) <= MAX_SIGNATURE_CHARS else signature[:MAX_SIGNATURE_CHARS] + "…"
