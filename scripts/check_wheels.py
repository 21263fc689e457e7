"""Checks that every extra installs from wheels on each platform: python scripts/check_wheels.py [PLATFORM ...]

It checks the locked versions, which `uv run` installs, and the newest permitted ones, which pip and `uvx` install.
It needs uv and the package index, and installs nothing.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
PYTHON_VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")

# For each of uv's platforms, the packages that publish no wheel for it. docs/platforms.md lists the same ones.
MISSING_WHEELS = {
    "x86_64-pc-windows-msvc": (),
    "aarch64-apple-darwin": (),
    "x86_64-manylinux_2_28": (),
    "aarch64-manylinux_2_28": (),
    "x86_64-apple-darwin": ("dependency-injector",),
    "aarch64-pc-windows-msvc": ("dependency-injector", "firecrawl-anydoc", "pi-heif", "pyyaml"),
    "x86_64-unknown-linux-musl": ("google-re2",),
}
# On these, pyproject.toml selects an older release that has the wheel.
TARGETS_WITH_OLDER_WHEELS = {("x86_64-apple-darwin", "3.10"), ("x86_64-apple-darwin", "3.11")}


def run_uv(*arguments, stdin=""):
    """Return the output of uv, or raise CalledProcessError."""
    return subprocess.run(
        ["uv", "--quiet", *arguments],
        input=stdin,
        cwd=PROJECT_DIRECTORY,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "13.0"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def check_target(platform, python_version):
    """Return one message for each set of requirements that would need a compiler."""
    target_flags = ("--python-platform", platform, "--python-version", python_version)
    commands = {
        "locked": ("export", "--frozen", "--all-extras", "--no-dev", "--no-emit-project", "--no-hashes"),
        "newest": ("pip", "compile", "pyproject.toml", "--all-extras", *target_flags),
    }
    missing_wheels = () if (platform, python_version) in TARGETS_WITH_OLDER_WHEELS else MISSING_WHEELS[platform]
    messages = []
    for label, command in commands.items():
        try:
            lines = run_uv(*command).splitlines()
            requirements = "\n".join(line for line in lines if line.split("==")[0] not in missing_wheels)
            with tempfile.TemporaryDirectory() as directory:
                install_flags = ("--dry-run", "--no-deps", "--only-binary", ":all:", "--target", directory)
                run_uv("pip", "install", *install_flags, *target_flags, "--requirements", "-", stdin=requirements)
        except subprocess.CalledProcessError as error:
            messages.append(f"{platform}, Python {python_version}, {label} versions: {' '.join(error.stderr.split())}")
    return messages


def main():
    platforms = sys.argv[1:] or list(MISSING_WHEELS)
    if unknown_platforms := set(platforms) - set(MISSING_WHEELS):
        sys.exit(f"Unknown platform {min(unknown_platforms)}. Pass any of: {', '.join(MISSING_WHEELS)}")
    targets = [
        (platform, version)
        for platform in platforms
        for version in PYTHON_VERSIONS
        if (platform, version) != ("aarch64-pc-windows-msvc", "3.10")  # CPython supports that platform from 3.11
    ]
    with ThreadPoolExecutor(4) as executor:
        results = executor.map(lambda target: check_target(*target), targets)
    if messages := [message for result in results for message in result]:
        sys.exit("\n".join(messages))
    print(f"All {len(targets)} combinations of platform and Python version have the expected wheels.")


if __name__ == "__main__":
    main()
