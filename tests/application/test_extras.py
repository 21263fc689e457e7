"""An operation whose extra is not installed."""

import sys

import pytest

from mcp_server_fs.application.extras import Extra
from mcp_server_fs.application.operation import OPERATIONS
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details


@pytest.fixture
def require_module(monkeypatch):
    """A function that makes read_file require a module."""
    return lambda name: monkeypatch.setattr(OPERATIONS["read_file"], "extra", Extra("example", ("json", name)))


def test_operation_with_missing_extra_is_not_listed_and_call_names_extra(require_module):
    require_module("module_that_is_not_installed")
    service = memory_service({"a": "text"})
    assert "read_file" not in [operation.name for operation in service.operations()]
    for result in (service.read_file("a"), service.call("read_file", {"path": "a"})):
        error = get_error_details(result)
        assert error["kind"] == "missing_extra"
        assert "[example]" in error["message"]


def test_operation_with_installed_extra_runs_without_importing_it(require_module, tmp_path, monkeypatch):
    (tmp_path / "installed_example.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    require_module("installed_example")
    service = memory_service({"a": "text"})
    assert "read_file" in [operation.name for operation in service.operations()]
    assert assert_success(service.read_file("a"))["content"] == "text"
    assert "installed_example" not in sys.modules
