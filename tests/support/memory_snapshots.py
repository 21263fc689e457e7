"""Snapshots of a MemoryFileSystem."""


def snapshot_with_modes(fs):
    """Return the content and the mode of each entry, by path."""
    return {path: (content, fs.stat(path).mode) for path, content in fs.snapshot(directories=True).items()}
