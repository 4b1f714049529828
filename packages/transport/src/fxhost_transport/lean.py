"""gRPC and protobuf without the parts that we never use: half of what every run waits to import."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

__all__ = ["grpc", "testing_pb2"]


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


@contextmanager
def _deferring(*names: str) -> Iterator[None]:
    stand_ins = [_Deferred(name) for name in names]
    for module in stand_ins:
        sys.modules.setdefault(module.__name__, module)
    try:
        yield
    finally:
        for module in stand_ins:
            module.step_aside()


with _deferring("grpc.aio", "asyncio", "inspect", "socket", "traceback"):
    import grpc

with _deferring(
    "google.protobuf.descriptor_pb2", "google.protobuf.internal.python_message", "calendar"
):
    from fxhost_transport import testing_pb2
