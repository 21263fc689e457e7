"""Real mounts. A test that cannot mount is skipped, or fails if REQUIRE_PROGRAMS is set."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.external_programs import require_program, run_program, skip_or_fail


@contextmanager
def mount(mount_point, *arguments):
    """Run `mount` with arguments, and unmount on exit."""
    if sys.platform != "linux":
        pytest.skip("this test mounts a Linux filesystem")
    if subprocess.run(["mount", *map(str, arguments), mount_point], capture_output=True).returncode:
        skip_or_fail("permission to mount")
    try:
        yield mount_point
    finally:
        run_program("umount", "--lazy", mount_point)


def mount_overlay(directory):
    """Mount `lower` in directory as the lower layer of `merged`, with the options that a container has."""
    for name in ("upper", "overlay-work", "merged"):
        (directory / name).mkdir()
    layers = f"lowerdir={directory}/lower,upperdir={directory}/upper,workdir={directory}/overlay-work"
    return mount(directory / "merged", "-t", "overlay", "-o", f"{layers},redirect_dir=off", "overlay")


def mount_exfat(directory):
    """Mount an empty exFAT filesystem, which ignores case and has no modes or hard links, at `exfat` in directory."""
    if sys.platform != "linux":
        pytest.skip("this test mounts a Linux filesystem")
    image_path = directory / "exfat.img"
    with open(image_path, "wb") as image_file:
        image_file.truncate(16 << 20)
    require_program("mount.exfat-fuse")
    run_program(require_program("mkfs.exfat"), image_path)
    (directory / "exfat").mkdir()
    return mount(directory / "exfat", "-t", "exfat-fuse", "-o", "loop", image_path)
