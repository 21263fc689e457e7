"""Fakes are built by one reused container, and must share nothing."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcp_server_fs import Options
from mcp_server_fs.testing import memory_service


def test_fakes_that_are_built_concurrently_have_their_own_files():
    with ThreadPoolExecutor(4) as pool:
        fakes = list(pool.map(lambda index: memory_service({"f": str(index)}), range(20)))
    assert [fake.read_file("f").data["content"] for fake in fakes] == [str(index) for index in range(20)]


def test_fake_after_invalid_options_uses_its_own_options():
    with pytest.raises(ValueError, match="root"):
        memory_service({}, Options(roots=["/missing"]))
    assert memory_service({"f": "text"}).read_file("/f").data["content"] == "text"


def test_filesystem_of_discarded_fake_is_freed():
    reference = weakref.ref(memory_service({"f": "text"}).fs)
    gc.collect()
    assert reference() is None
