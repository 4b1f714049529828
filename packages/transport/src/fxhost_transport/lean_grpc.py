"""gRPC without its asyncio half, which is a third of the import that every run waits for."""

import sys
from importlib import import_module
from types import ModuleType

__all__ = ["grpc"]


class _Deferred(ModuleType):
    """Stands in for a module, and imports it if it is used after all."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        self.step_aside()
        return getattr(import_module(self.__name__), name)

    def step_aside(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


_deferred = [_Deferred("asyncio"), _Deferred("grpc.aio")]
for _module in _deferred:
    sys.modules.setdefault(_module.__name__, _module)
try:
    import grpc
finally:
    for _module in _deferred:
        _module.step_aside()
