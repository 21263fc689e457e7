"""The syntax port, over tree-sitter and Python's own parsers. Each library is imported on first use."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager

from ...domain.errors import MissingExtraError
from ...domain.ports.syntax import Definition, Language, SyntaxProblem


class SourceParser:
    """Implements SyntaxParser."""

    def find_definitions(self, language: Language, text: bytes) -> list[Definition]:
        bom_length = len(BOM_UTF8) if text.startswith(BOM_UTF8) else 0
        with _require_code_extra():
            definitions = _find_definitions(language, text[bom_length:])
        if bom_length:
            return [each._replace(start=each.start + bom_length, end=each.end + bom_length) for each in definitions]
        return definitions

    def find_problems(self, language: Language, text: bytes) -> list[SyntaxProblem]:
        from .problems import find_problems

        with _require_code_extra():
            return find_problems(language, text.removeprefix(BOM_UTF8))


def _find_definitions(language: Language, text: bytes) -> list[Definition]:
    from . import line_scanners

    if language == "markdown":
        return line_scanners.scan_markdown(text)
    if language == "yaml":
        return line_scanners.scan_yaml(text)
    from .block_repair import blank_unbalanced_blocks, has_unbalanced_brackets
    from .definitions import collect_definitions
    from .trees import parse_text

    root = parse_text(language, text)
    if language == "python" and root.has_error:  # after an unclosed bracket, tree-sitter ignores indentation
        return line_scanners.scan_python(text)
    definitions = collect_definitions(language, text, root)
    if root.has_error and has_unbalanced_brackets(text):
        recovered = collect_definitions(language, text, parse_text(language, blank_unbalanced_blocks(text)))
        if _count_structural_definitions(recovered) >= _count_structural_definitions(definitions):
            return [each._replace(has_error=True) for each in recovered]
    return definitions


def _count_structural_definitions(definitions: list[Definition]) -> int:
    """A misread tree has local variables in the place of fields."""
    return sum(each.kind not in ("variable", "field", "property") for each in definitions)


@contextmanager
def _require_code_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError("code", error.name) from None
