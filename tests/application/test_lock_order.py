"""Conflicting changes in one process run in FIFO order, so that none is overtaken until it times out."""

import sys
import threading
import traceback

from mcp_server_fs import Options
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, make_edits
from tests.support.waiting import wait_until


def is_waiting_for_lock(thread):
    frame = sys._current_frames().get(thread.ident)
    names = [each.f_code.co_name for each, _ in traceback.walk_stack(frame)] if frame else []
    return names[:1] == ["wait"] and "try_acquire" in names


def run_while_locked(service, path, changes):
    """Write path. While that holds its lock, start each of changes once the previous one waits or has finished."""
    results = []
    threads = [threading.Thread(target=lambda change=change: results.append(change())) for change in changes]

    def start_changes(primitive, _path):
        if primitive == "replace":
            service.fs.before_call = None
            for thread in threads:
                thread.start()
                wait_until(lambda thread=thread: is_waiting_for_lock(thread) or not thread.is_alive())

    service.fs.before_call = start_changes
    assert_success(service.write_file(path, "END\n"))
    for thread in threads:
        thread.join()
    assert [result.error for result in results] == [None] * len(changes)


def test_edits_of_one_file_run_in_fifo_order():
    service = memory_service({"a": "old\n"})
    lines = [f"{index}\n" for index in range(30)]
    changes = [lambda line=line: service.edit_file("a", make_edits("END\n", f"{line}END\n")) for line in lines]
    run_while_locked(service, "a", changes)
    assert service.fs.snapshot()["/a"].decode() == "".join(lines) + "END\n"


def test_waiting_directory_move_is_overtaken_only_by_unrelated_changes():
    service = memory_service({"source/a": "old\n", "source/b": "old\n"})
    changes = [
        lambda: service.move_file("source", "moved"),
        lambda: service.write_file("source/b", "later\n"),
        lambda: service.write_file("unrelated", service.fs.snapshot()["/source/a"].decode()),
    ]
    run_while_locked(service, "source/a", changes)
    files = service.fs.snapshot()
    assert (files["/moved/a"], files["/moved/b"], files["/source/b"]) == (b"END\n", b"old\n", b"later\n")
    assert files["/unrelated"] == b"old\n"


def test_change_keeps_its_lock_when_another_finishes_during_its_check_for_crashes():
    service = memory_service({"a": "END\n", "other": "old\n"}, Options(history_days=1))
    is_paused, may_resume = threading.Event(), threading.Event()
    other_thread = threading.Thread(target=lambda: service.write_file("other", "new\n"))
    later_thread = threading.Thread(target=lambda: service.edit_file("a", make_edits("END\n", "later\nEND\n")))
    list_entries = service.fs.list_entries

    def pause_before_replace(primitive, _path):
        if primitive == "replace":
            is_paused.set()
            may_resume.wait()

    def finish_other_change_after_listing(path):
        entries = list(list_entries(path))
        if path.endswith("/journal") and not may_resume.is_set():
            later_thread.start()
            wait_until(lambda: is_waiting_for_lock(later_thread))
            may_resume.set()
            other_thread.join()
        return entries

    service.fs.before_call = pause_before_replace
    other_thread.start()
    wait_until(is_paused.is_set)
    service.fs.list_entries = finish_other_change_after_listing
    assert_success(service.edit_file("a", make_edits("END\n", "first\nEND\n")))
    later_thread.join()
    assert service.fs.snapshot()["/a"] == b"first\nlater\nEND\n"
