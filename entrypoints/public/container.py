"""The dependency-injection container, for embedders who replace an adapter."""

from mcp_server_fs.entrypoints.container import Container, create_service

__all__ = ["Container", "create_service"]
