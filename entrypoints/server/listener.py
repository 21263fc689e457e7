"""Opens the listening socket, if the settings make that safe."""

import ipaddress
import os
import socket

from ..settings import SettingError, Settings
from .peer_credentials import supports_peer_credentials

_TOKEN_ADVICE = "Create one with: export MCP_TOKEN=$(python3 -c 'import secrets; print(secrets.token_urlsafe(32))')"


def open_listener(settings: Settings) -> socket.socket:
    """Listen on the configured host and port. Without a token, only a loopback address is accepted."""
    try:
        candidates = socket.getaddrinfo(settings.host.strip("[]"), settings.port, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise SettingError(f"cannot listen on the host {settings.host!r}: {error}") from None
    family, _, _, _, address = min(candidates, key=lambda candidate: candidate[0] != socket.AF_INET)
    if not settings.token:
        if not ipaddress.ip_address(address[0]).is_loopback:
            raise SettingError(
                f"listening on {settings.host}, which is not loopback, requires MCP_TOKEN. {_TOKEN_ADVICE}"
            )
        if settings.allow_hosts:
            raise SettingError(f"--allow-host requires MCP_TOKEN, because a proxy forwards any user. {_TOKEN_ADVICE}")
        if not supports_peer_credentials():
            raise SettingError(
                f"this system cannot identify a connecting user, so it requires MCP_TOKEN. {_TOKEN_ADVICE}"
            )
    try:
        return socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise SettingError(f"cannot listen on {settings.host} port {settings.port}: {reason}") from None
