"""Optional dependency groups that an operation can require."""

from importlib.util import find_spec
from typing import NamedTuple


class Extra(NamedTuple):
    """The extra `name` of this package, and the top-level modules by which it is recognized."""

    name: str
    module_names: tuple[str, ...]

    def find_missing_module(self) -> str | None:
        """Return the first of `module_names` that is not installed, if any. Nothing is imported."""
        return next((name for name in self.module_names if find_spec(name) is None), None)


CODE_EXTRA = Extra("code", ("tree_sitter", "tree_sitter_python"))
