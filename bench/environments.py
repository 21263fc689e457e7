"""Install the Python programs that this server is compared with."""

import subprocess
import sys


def install_package(requirement, directory):
    """Install requirement in a new virtual environment in directory, and return the path of its `bin` directory."""
    environment_path = directory / "venv"
    subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", sys.executable, environment_path], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", environment_path, requirement], check=True)
    return environment_path / "bin"
