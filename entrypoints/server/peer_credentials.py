"""Finds the UID at the other end of a loopback TCP connection. Only Linux provides it, through sock_diag(7)."""

import os
import socket
import struct
import sys

Address = tuple[str, int]

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_NLMSG_HEADER_BYTES = 16
_TCP_ESTABLISHED = 1
_INET_DIAG_NOCOOKIE = b"\xff" * 8
_REPLY_TYPE_OFFSET = 4
_REPLY_STATE_OFFSET = 17
_REPLY_UID_OFFSET = 80


def is_same_user(client: Address, server: Address) -> bool:
    """Return whether this process's user owns the client's socket."""
    if sys.platform == "linux":
        try:
            return _query_socket_uid(client, server) == os.geteuid()
        except OSError:
            return False
    else:
        return False


def supports_peer_credentials() -> bool:
    """Test `is_same_user` on a real connection, because sandboxes and kernels may lack sock_diag."""
    try:
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.create_connection(listener.getsockname()) as client,
        ):
            return is_same_user(client.getsockname(), listener.getsockname())
    except OSError:
        return False


if sys.platform == "linux":

    def _query_socket_uid(client: Address, server: Address) -> int | None:
        client_host, client_port = client
        server_host, server_port = server
        family = socket.AF_INET6 if ":" in client_host else socket.AF_INET
        addresses = [socket.inet_pton(family, host) for host in (client_host, server_host)]
        socket_id = struct.pack("!HH16s16s", client_port, server_port, *addresses)
        states = 1 << _TCP_ESTABLISHED
        request = struct.pack("=BBxxI36sI8s", family, socket.IPPROTO_TCP, states, socket_id, 0, _INET_DIAG_NOCOOKIE)
        header = struct.pack("=IHHII", _NLMSG_HEADER_BYTES + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + request)
            reply = kernel.recv(4096)
        if struct.unpack_from("=H", reply, _REPLY_TYPE_OFFSET)[0] != _SOCK_DIAG_BY_FAMILY:
            return None
        uid, inode = struct.unpack_from("=II", reply, _REPLY_UID_OFFSET)
        # A socket that its process has closed has no inode, and is reported as root's.
        return int(uid) if reply[_REPLY_STATE_OFFSET] == _TCP_ESTABLISHED and inode else None
