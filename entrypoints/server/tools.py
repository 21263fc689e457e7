"""Exposes an Operation as a FastMCP tool."""

from typing import Any

from fastmcp.server.dependencies import get_context
from fastmcp.tools import Tool, ToolResult
from mcp.types import ToolAnnotations
from pydantic import Field

from ...application.operation import Operation
from .executor import ToolExecutor


class FileTool(Tool):
    """FastMCP validates no arguments for a subclass of Tool. The service does, as for every other caller."""

    executor: Any = Field(exclude=True, repr=False)
    operation_name: str = Field(exclude=True)  # `name` changes when the server is mounted under a prefix

    @classmethod
    def from_operation(cls, operation: Operation[Any], executor: ToolExecutor) -> "FileTool":
        """Return the tool that runs `operation` through `executor`."""
        annotations = ToolAnnotations(
            read_only_hint=operation.effect == "read_only",
            destructive_hint=operation.effect == "destructive",
            idempotent_hint=operation.idempotent,
            open_world_hint=False,
        )
        return cls(
            name=operation.name,
            operation_name=operation.name,
            description=operation.description,
            parameters=operation.schema,
            annotations=annotations,
            executor=executor,
        )

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        reply = await self.executor.run_tool(self.operation_name, arguments, get_context().request_context)
        return ToolResult(reply.content, meta=reply.meta, is_error=reply.is_error)
