"""The file operations. Each returns a typed record, or raises FileError or OSError.

The application layer imports only from here, so a service re-exports the lower records that its results contain.
"""
