"""`python -m mcp_server_fs`. Clients start it inside untrusted projects, whose modules must not be imported."""

import os  # already loaded by the interpreter, as is sys
import sys

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(os.curdir)]

    from mcp_server_fs.entrypoints.cli import main

    main()
