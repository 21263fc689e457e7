#!/usr/bin/env bash
# Runs Windows CPython under Wine in this checkout, with the locked dependencies: scripts/run-under-wine.sh -m pytest
# It needs uv and micromamba. It installs Wine if that is missing, which needs Debian and root.
#   WINDOWS_PYTHON            the Python version (3.13)
#   WINDOWS_BUILD_DIRECTORY   where Wine's drive is kept between runs (about 2 GB)
#   WINDOWS_TIMEOUT_SECONDS   when Python is stopped (1500)
set -euo pipefail
cd "$(dirname "$0")/.."

python_version=${WINDOWS_PYTHON:-3.13}
build_directory=$(realpath -m "${WINDOWS_BUILD_DIRECTORY:-${XDG_CACHE_HOME:-$HOME/.cache}/mcp-server-fs-wine-$python_version}")
drive=$build_directory/prefix/drive_c

export WINEPREFIX=$build_directory/prefix WINEDEBUG=-all LANG=C.UTF-8
export WINEPATH='C:\python;C:\python\Library\bin'
# Python's own C runtime is used instead of Wine's. WMI is off, because platform.system() crashes in Wine's.
# The mount manager is off, because it makes each os.stat about five times slower.
export WINEDLLOVERRIDES='mountmgr.sys,mscoree,mshtml,wbemprox,winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b'
ulimit -f 1048576  # 1 GiB per file: on Windows, truncate() writes real zeros, and could fill the disk

install_wheels() {
  uv pip install --quiet --python-platform x86_64-pc-windows-msvc --python-version "$python_version" \
    --only-binary :all: --no-deps --target "$drive/python/Lib/site-packages" "$@"
}

create_drive() {
  if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-ld >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      wine wine64 binutils-mingw-w64-x86-64 >/dev/null
  fi
  mkdir -p "$build_directory"
  { wineboot --init; wine winecfg -v win10; } </dev/null &>/dev/null
  # Wine 8 lacks ProcessPrng, which Rust wheels such as pydantic-core import. This DLL forwards it to RtlGenRandom.
  printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$build_directory/prng.def"
  x86_64-w64-mingw32-as /dev/null -o "$build_directory/prng.o"
  x86_64-w64-mingw32-ld --shared -e 0 -o "$drive/windows/system32/bcryptprimitives.dll" "$build_directory"/prng.{o,def}
  micromamba create --quiet --yes --root-prefix "$build_directory/mamba" --prefix "$drive/python" \
    --platform win-64 --channel conda-forge "python=$python_version" >/dev/null
  rm -rf "${drive:?}/python/lib" "$build_directory/mamba"  # lib would hide Lib
  touch "$build_directory/ready"
}

[ -e "$build_directory/ready" ] || create_drive
uv export --quiet --frozen --extra mcp --no-emit-project --no-hashes | install_wheels --requirements -
rm -rf build/lib  # setuptools would package the modules that it still has there
uv build --quiet --wheel --clear --out-dir "$build_directory/dist"
install_wheels --reinstall "$build_directory"/dist/*.whl

unset PYTHONDONTWRITEBYTECODE
# Under Wine, Python starts only if its standard streams are pipes.
true | timeout "${WINDOWS_TIMEOUT_SECONDS:-1500}" wine 'C:\python\python.exe' -u "$@" 2>&1 | cat
