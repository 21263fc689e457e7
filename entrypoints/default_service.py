"""The service behind `core`. It is wired on its first call, so that importing an operation accesses nothing."""

import threading
from typing import Any

from ..application.options import Options
from ..application.service import FileService


class _LazyDomainServices(dict[type, Any]):
    """Filled from the container on the first lookup."""

    _mutex = threading.Lock()

    def __missing__(self, service_type: type) -> Any:
        from .container import Container

        with self._mutex:
            if not self:
                self.update(Container().domain_services())
        return self.get(service_type)


class _DefaultService(FileService):
    def __reduce__(self) -> str:
        return "service"  # pickled by name, so that its methods can be sent to a process pool


service = _DefaultService(Options(), _LazyDomainServices())
