"""Which account a connection or a URL names, and storage settings rewritten to lead to the host."""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from fxhost._app.settings import variable_name
from fxhost._guard import NOWHERE
from fxhost_core.errors import ConfigError

EMBEDDED = "embedded"
STORAGE = "AzureWebJobsStorage"
"""The connection of a storage binding that names none."""
SERVICES = ("blob", "queue", "table")
DEVELOPMENT_ACCOUNT = "devstoreaccount1"
"""The account of `UseDevelopmentStorage=true`, and of every connection that has no setting."""
DEVELOPMENT_KEY = (
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)
"""The emulator's key, which Microsoft publishes. It opens no real account."""

UNSET = "fxhost:"
"""Before an account's name, in place of a connection whose setting is missing or a placeholder."""

_ADDRESS_KEYS = ("endpoint", "serviceuri", "fullyqualifiednamespace")
_ADDRESS = re.compile(r"(?:\w+://)?(?P<host>[^/:?]+)(?P<port>:\d+)?/?(?P<segment>[^/?]*)")
_SUFFIX = f"core.windows.net{NOWHERE}"
_DEVELOPMENT_PORTS = dict(zip((10000, 10001, 10002), SERVICES, strict=True))
_CONNECTION_STRING = re.compile(
    r"(?i)(?:^|;)\s*(?:UseDevelopmentStorage|AccountName|(?:Blob|Queue|Table)Endpoint)\s*="
)
_SERVICE_URI = re.compile(r"(?i)(?:__|:)(blob|queue|table|)ServiceUri$")
_HOST = re.compile(
    r"([a-z0-9]+)(?:-secondary)?\.(?:privatelink\.)?(blob|queue|table|dfs|file)"
    r"\.core\.(?:windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)(?:\.invalid)?"
)


class Target(NamedTuple):
    """What a URL names in a storage account."""

    host: str
    account: str
    service: str
    path: str
    """Decoded, with no slash in front."""


def locate(url: str) -> Target | None:
    """Read the address of an Azure account, or of the emulator on its usual ports."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or 0
    except ValueError:
        return None
    path = unquote(parts.path).removeprefix("/")
    if found := _HOST.fullmatch(host):
        return Target(host, found[1], found[2], path)
    account, _, path = path.partition("/")
    if host in ("127.0.0.1", "localhost") and account == DEVELOPMENT_ACCOUNT:
        service = _DEVELOPMENT_PORTS.get(port)
        return Target(host, account, service, path) if service else None
    return None


def connection_parts(connection: str | Mapping[str, str] | None) -> dict[str, str]:
    """Return the parts of a connection string, or of a section, under lower-case names."""
    if isinstance(connection, str):
        connection = dict(part.partition("=")[::2] for part in connection.split(";"))
    return {key.strip().lower(): value.strip() for key, value in (connection or {}).items()}


def account_name(connection: str | Mapping[str, str] | None) -> str:
    """Return what two connections share if they lead to one account, whatever their keys."""
    parts = connection_parts(connection)
    if not parts or "usedevelopmentstorage" in parts:
        return DEVELOPMENT_ACCOUNT
    if name := parts.get("accountname"):
        return name.lower()
    for key, value in parts.items():
        if key.endswith(_ADDRESS_KEYS) and (address := _ADDRESS.match(value.lower())):
            label = address["host"].partition(".")[0]
            if label != "localhost" and not label.isdigit():
                return label
            return address["segment"] or address["host"] + (address["port"] or "")
    # The name shows in blob URLs, where a setting's value must not.
    return "account" + hashlib.sha256(repr(connection).encode()).hexdigest()[:12]


def storage_settings(environment: Mapping[str, str], storage: str) -> dict[str, str]:
    """Return the settings to add or replace, so that storage connections lead to `storage`.

    Each keeps its account's name, and loses its key and its host. So whatever is not a client of
    the SDK, such as a subprocess, gets nowhere with it.
    """
    emulator = None if storage == EMBEDDED else emulator_connection_string(storage)
    changes = {}
    for name, value in environment.items():
        if name.startswith("AZURITE"):
            continue  # It is for tests to pass as `storage`.
        if is_connection_string(value):
            changes[name] = emulator or connection_string(_account(value))
        elif service := _service_of_uri(name, value):
            changes[name] = f"https://{_account({'serviceUri': value})}.{service}.{_SUFFIX}"
    section = (f"{STORAGE}__".lower(), f"{STORAGE}:".lower())
    if not any(name.lower().startswith(section) for name in environment):
        default = emulator or connection_string(DEVELOPMENT_ACCOUNT)
        changes.setdefault(variable_name(STORAGE), default)
    return changes


def named_accounts(environment: Mapping[str, str]) -> set[str]:
    """Return the accounts that settings name, in any of the forms that a binding can use."""
    return {
        _account(value if is_connection_string(value) else {name.rpartition("__")[2]: value})
        for name, value in environment.items()
        if is_connection_string(value)
        or _SERVICE_URI.search(name)
        or name.lower().endswith("__accountname")
    }


def is_connection_string(value: str) -> bool:
    return "=" in value and bool(_CONNECTION_STRING.search(value))


def connection_string(account: str) -> str:
    """Return one that leads to an account of the host, and nowhere else."""
    return (
        f"DefaultEndpointsProtocol=https;AccountName={account};AccountKey={DEVELOPMENT_KEY};"
        f"EndpointSuffix={_SUFFIX}"
    )


def emulator_connection_string(storage: object) -> str:
    """Return the `storage` option with its endpoints spelled out."""
    if not isinstance(storage, str) or not is_connection_string(storage):
        raise ConfigError(
            f'storage must be "{EMBEDDED}" or a connection string for Azurite, such as '
            '"UseDevelopmentStorage=true".'
        )
    if "usedevelopmentstorage" not in storage.lower():
        return storage
    endpoints = "".join(
        f";{service.title()}Endpoint=http://127.0.0.1:{port}/{DEVELOPMENT_ACCOUNT}"
        for port, service in _DEVELOPMENT_PORTS.items()
    )
    return (
        f"DefaultEndpointsProtocol=http;AccountName={DEVELOPMENT_ACCOUNT};"
        f"AccountKey={DEVELOPMENT_KEY}{endpoints}"
    )


def _service_of_uri(name: str, value: str) -> str | None:
    """Services other than storage, such as SignalR, have a plain `__serviceUri` too."""
    if not (found := _SERVICE_URI.search(name)):
        return None
    target = locate(value)
    return target.service if target else found[1].lower()


def _account(connection: str | Mapping[str, str]) -> str:
    return re.sub(r"[^a-z0-9]", "", account_name(connection)) or DEVELOPMENT_ACCOUNT
