"""One unbalanced bracket makes tree-sitter misread all that follows. Indentation shows which block contains it."""

import re
from dataclasses import dataclass

_STRING_OR_COMMENT = re.compile(rb""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)'|//.*""")
_NON_CODE_PREFIXES = (b"#", b"*", b"/*")


@dataclass
class _Block:
    indent: int
    content_start: int
    balance: int = 0  # of the brackets in its own lines


def has_unbalanced_brackets(text: bytes) -> bool:
    """Return whether the numbers of opening and closing brackets differ, counting those in strings too."""
    return _count_balance(text) != 0


def blank_unbalanced_blocks(text: bytes) -> bytes:
    """Replace the content of each innermost unbalanced block with spaces, and close it. All offsets are kept."""
    repaired = bytearray(text)
    blocks: list[_Block] = []
    offset = 0
    content_end = 0
    for line in [*text.split(b"\n"), b";"]:  # the last item ends all open blocks
        code = _STRING_OR_COMMENT.sub(b"", line).strip()
        indent = len(line) - len(line.lstrip())
        if code and not code.startswith(_NON_CODE_PREFIXES) and not code.endswith(b":"):
            while blocks and indent <= blocks[-1].indent:
                block = blocks.pop()
                is_closed = indent == block.indent and code.startswith(b"}")
                if block.balance or not is_closed:
                    _blank_block(repaired, block.content_start, content_end, b"" if is_closed else b"}")
                if blocks and not is_closed:
                    blocks[-1].balance -= 1
            if blocks:
                blocks[-1].balance += _count_balance(code)
            if code.endswith(b"{"):
                blocks.append(_Block(indent, offset + len(line) + 1))
            content_end = offset + len(line.rstrip())
        offset += len(line) + 1
    return bytes(repaired)


def _blank_block(text: bytearray, start: int, end: int, closer: bytes) -> None:
    if start < end:
        text[start:end] = closer.rjust(end - start)


def _count_balance(code: bytes) -> int:
    return sum(map(code.count, (b"{", b"(", b"["))) - sum(map(code.count, (b"}", b")", b"]")))
