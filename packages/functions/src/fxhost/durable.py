"""The types behind `host.durable`, for annotations."""

from fxhost._durable.api import Durable, Entity, Orchestration

__all__ = ["Durable", "Entity", "Orchestration"]
