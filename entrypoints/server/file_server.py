"""The subclass of FastMCP. This is the only module that uses FastMCP's private attributes."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from fastmcp import FastMCP
from fastmcp.server.context import reset_transport, set_transport
from fastmcp.tools import Tool
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from opentelemetry import trace

from ...application.operation import OPERATIONS, Operation
from ...application.parameters import make_unknown_name_error
from .executor import ToolExecutor
from .stdio import open_stdio_channel
from .tools import FileTool

_CAPABILITY_METHODS = ("initialize", "server/discover")

_RequestHandler = Callable[[ServerRequestContext[Any], Any], Awaitable[HandlerResult]]


class FileServer(FastMCP):
    """Serves `operations`. Any other operation is not listed, but a call reaches the service, which says why.

    Until an embedder customizes the server or enables tracing, the SDK's calls, listings and pings bypass FastMCP. Its
    contexts, spans and search for the tool cost more than reading a small file.
    """

    def __init__(self, operations: Sequence[Operation[Any]], executor: ToolExecutor, **settings: Any) -> None:
        super().__init__(**settings)
        self._executor = executor
        self._disabled_tools: dict[str, Tool] = {}
        enabled_names = {operation.name for operation in operations}
        for operation in OPERATIONS.values():
            if operation.name not in enabled_names:
                self._disabled_tools[operation.name] = FileTool.from_operation(operation, executor)
        self._enabled_tools = [FileTool.from_operation(operation, executor) for operation in operations]
        for tool in self._enabled_tools:
            self.add_tool(tool)
        self._initial_configuration = self._get_configuration()
        self._fastmcp_call_tool = self._replace_handler("tools/call", self._handle_tool_call)
        self._fastmcp_list_tools = self._replace_handler("tools/list", self._handle_tool_list)
        self._fastmcp_middleware = self._mcp_server.middleware
        self._mcp_server.middleware = [self._route_message]

    async def get_tool(self, name: str, *args: Any, **kwargs: Any) -> Tool | None:
        return await super().get_tool(name, *args, **kwargs) or self._disabled_tools.get(name)

    async def serve_stdio(self) -> None:
        """Serve the process's stdin and stdout until the input ends. It replaces `run_stdio_async` in the command."""
        token = set_transport("stdio")
        try:
            async with self._lifespan_manager(), open_stdio_channel() as channel:
                await self._mcp_server.run(channel, channel, self._mcp_server.create_initialization_options())
        finally:
            reset_transport(token)

    def _warm_request_imports(self) -> None:
        """FastMCP would import its session store here, which takes a tenth of the start-up. No file tool uses it."""

    def _get_configuration(self) -> list[object]:
        """Return everything that can change which tool a call reaches, or what happens around it."""
        return [
            *self.middleware,
            *self.transforms,
            *self.providers,
            *self._extensions,
            *self.local_provider.transforms,
            *self.local_provider._components.values(),
            *[tool.auth for tool in self._enabled_tools],
        ]

    def _is_customized(self) -> bool:
        return self._get_configuration() != self._initial_configuration

    def _replace_handler(self, method: str, handler: _RequestHandler) -> _RequestHandler:
        """Register `handler` with the SDK, and return FastMCP's."""
        entry = self._mcp_server.get_request_handler(method)
        assert entry is not None
        self._mcp_server.add_request_handler(method, entry.params_type, handler)
        return entry.handler

    def _can_answer_directly(self, context: ServerRequestContext[Any]) -> bool:
        params = context.params or {}
        if context.method == "tools/call":
            is_plain = isinstance(params.get("name"), str) and params["name"] in OPERATIONS
        else:
            is_plain = context.method in ("ping", "tools/list") and not params.get("cursor")
        is_tracing = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        return is_plain and not is_tracing and not self._is_customized()

    async def _route_message(self, ctx: ServerRequestContext[Any], call_next: CallNext) -> HandlerResult:
        if self._can_answer_directly(ctx):
            return await call_next(ctx)
        for middleware in (self._declare_capabilities, *reversed(self._fastmcp_middleware)):
            call_next = partial(middleware, call_next=call_next)
        return await call_next(ctx)

    async def _handle_tool_call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> HandlerResult:
        if self._can_answer_directly(context):
            return await self._executor.run_tool(params.name, params.arguments or {}, context)
        result = await self._fastmcp_call_tool(context, params)
        unknown_tool_content = [types.TextContent(type="text", text=f"Unknown tool: {params.name!r}")]
        if isinstance(result, types.CallToolResult) and result.is_error and result.content == unknown_tool_content:
            names = [tool.name for tool in await self.list_tools()]
            raise MCPError(types.INVALID_PARAMS, make_unknown_name_error("tool", params.name, names).message)
        return result

    async def _handle_tool_list(self, context: ServerRequestContext[Any], params: Any) -> HandlerResult:
        if self._can_answer_directly(context):
            return types.ListToolsResult(tools=[tool.to_mcp_tool() for tool in self._enabled_tools])
        return await self._fastmcp_list_tools(context, params)

    async def _declare_capabilities(self, ctx: ServerRequestContext[Any], call_next: CallNext) -> HandlerResult:
        """FastMCP declares prompts, resources, logging and apps, whether or not a server has any."""
        result = await call_next(ctx)
        if ctx.method in _CAPABILITY_METHODS and isinstance(result, dict) and not self._is_customized():
            return result | {"capabilities": {"tools": {"listChanged": False}}}
        return result
