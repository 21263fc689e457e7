"""The JSON encoding in which reply sizes are measured."""

import json

format_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode

_UNESCAPED_BYTES = bytes(byte for byte in range(32, 256) if byte not in b'"\\')
_SHORT_ESCAPE_BYTES = b'"\\\n\r\t\b\f'


def measure_json_string(text: str) -> int:
    """Return the length of `text` in `format_json`, without the quotes, at a fifth of the cost of encoding it."""
    escaped_bytes = text.encode(errors="replace").translate(None, _UNESCAPED_BYTES)
    return len(text) + len(escaped_bytes) + 4 * len(escaped_bytes.translate(None, _SHORT_ESCAPE_BYTES))
