"""Tasks that behave as a faulty parser would. A worker process imports this module."""

import os
import re
import sys
import time


def get_process_id(file):
    yield os.getpid()


def print_and_read_file(file):
    os.write(1, b"a library's diagnostic\n")
    yield sys.stdin.read() + file.read().decode()


def exit_process(file):
    os._exit(3)


def sleep_forever(file):
    yield os.getpid()
    time.sleep(600)


def hold_interpreter_lock(file):
    yield os.getpid()
    re.match("(a+)+b", "a" * 100)


def allocate_memory(file):
    yield len([b"x" * 2**24 for _ in range(32)])


def import_missing_library(file):
    raise ModuleNotFoundError(name="pypdfium2")
