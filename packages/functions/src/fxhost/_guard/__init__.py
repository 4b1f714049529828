"""Keeping tests away from the real resources that `local.settings.json` names.

Connections that Python makes are refused where they begin. Those that it cannot see, of C drivers
and subprocesses, are given connection strings that lead nowhere.
"""

from fxhost._guard.allow_list import LOOPBACK, NOWHERE, allow_list
from fxhost._guard.connection_strings import defuse
from fxhost._guard.hooks import guarding
from fxhost._guard.outsiders import web_hosts
from fxhost._guard.scope import BlockedConnectionError, is_refusal, refusals, unguarded

__all__ = [
    "LOOPBACK",
    "NOWHERE",
    "BlockedConnectionError",
    "allow_list",
    "defuse",
    "guarding",
    "is_refusal",
    "refusals",
    "unguarded",
    "web_hosts",
]
