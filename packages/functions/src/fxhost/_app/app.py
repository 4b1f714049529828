"""An app's folder, read once for a host: what its environment is to be, and its settings."""

import sys
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fxhost._app.connections import storage_settings
from fxhost._app.dotnet import parse_time_span, read_json_object
from fxhost._app.folder import DEFAULT_SCRIPT
from fxhost._app.settings import Settings, as_text, variable_name
from fxhost._errors import AppLoadError
from fxhost._guard import LOOPBACK, defuse, web_hosts
from fxhost_core.config import AppConfig

_LONGEST_VARIABLE = 128 * 1024  # With a longer one, Linux starts no process.
_PLATFORM_DEFAULTS = {
    "AZURE_FUNCTIONS_ENVIRONMENT": "Development",
    "FUNCTIONS_WORKER_RUNTIME": "python",
    "FUNCTIONS_WORKER_RUNTIME_VERSION": f"{sys.version_info.major}.{sys.version_info.minor}",
    "WEBSITE_HOSTNAME": "localhost",
}


@dataclass(frozen=True)
class App:
    """Everything that is known of an app before it is imported."""

    folder: Path
    environment: Mapping[str, str] = field(repr=False)
    """The whole environment that the app is to see."""
    settings: Settings
    allow_hosts: tuple[str, ...]
    storage: str = field(repr=False)
    """`embedded`, or the connection string of an emulator."""
    web_hosts: tuple[str, ...] = field(default=(), repr=False)
    """Those of the web addresses in `local.settings.json`."""
    cors: tuple[str, ...] = ()
    """The origins that `local.settings.json` allows."""
    cors_credentials: bool = False

    @property
    def script(self) -> Path:
        """The file of a decorator app. If it does not exist, the app is made of folders."""
        return self.folder / (self.environment.get("PYTHON_SCRIPT_FILE_NAME") or DEFAULT_SCRIPT)

    @property
    def route_prefix(self) -> str:
        return self.settings.option("extensions.http.routePrefix", str, "api")

    @property
    def function_timeout(self) -> float | None:
        """In seconds."""
        seconds = self.settings.option("functionTimeout", _parse_timeout, 1800.0)
        return seconds if 0 < seconds < threading.TIMEOUT_MAX else None


def read_app(
    folder: Path,
    inherited: Mapping[str, str],
    defaults: AppConfig,
    *,
    settings: Mapping[str, object] | None = None,
    host_json: Mapping[str, object] | None = None,
    allow_hosts: str | Iterable[str] | None = None,
    storage: str = "embedded",
) -> App:
    """Read an app's files, and lay the other sources of settings over them."""
    if allow_hosts is None:
        allow_hosts = LOOPBACK if defaults.allow_hosts is None else defaults.allow_hosts
    allowed = (allow_hosts,) if isinstance(allow_hosts, str) else tuple(allow_hosts)

    local_file = folder / "local.settings.json"
    local = _lower_keys(read_json_object(local_file))
    values = _local_values(local_file, local)
    safe = defuse(values, allowed)
    chosen = {**defaults.settings, **(settings or {})}
    _check_variables("`settings` or [app.settings]", chosen)
    unset = {name: value for name, value in safe.items() if not inherited.get(variable_name(name))}
    beneath = {**_PLATFORM_DEFAULTS, **inherited}
    environment = _merge(beneath, unset, _folder_variables(folder), chosen)
    removed = {name: None for name, value in chosen.items() if value is None}
    environment = _merge(environment, storage_settings(environment, storage), removed)

    host_file = folder / "host.json"
    host_layers = [_read_host_json(host_file), host_json or {}]
    private = [*values.values(), *safe.values(), *map(as_text, chosen.values())]
    host = _lower_keys(_object(local_file, local, "Host"))
    if isinstance(host.get("cors"), dict | list):
        raise AppLoadError(f"{local_file}: Host.CORS must be text, with commas between origins.")
    return App(
        folder,
        environment,
        Settings(environment, host_layers, host_file, private),
        allowed,
        storage,
        web_hosts(values.values()),
        cors=tuple(filter(None, as_text(host.get("cors")).split(","))),
        cors_credentials=as_text(host.get("corscredentials")).lower() == "true",
    )


def _merge(variables: Mapping[str, str], *layers: Mapping[str, object]) -> dict[str, str]:
    """Lay each layer over those before it. `None` removes a variable."""
    changes = {variable_name(name): value for layer in layers for name, value in layer.items()}
    return {
        name: str(value) for name, value in {**variables, **changes}.items() if value is not None
    }


def _check_variables(source: object, variables: Mapping[str, object]) -> None:
    for name, value in variables.items():
        if not name or "=" in name or "\0" in f"{name}{value}":
            raise AppLoadError(f"{source}: {name!r} cannot be an environment variable. Remove it.")
        if len(f"{name}={value}") > _LONGEST_VARIABLE:
            raise AppLoadError(f"{source}: {name!r} is over 128 KB long. Keep it in a file.")


def _folder_variables(folder: Path) -> dict[str, str]:
    return dict.fromkeys(["AzureWebJobsScriptRoot", "FUNCTIONS_APPLICATION_DIRECTORY"], str(folder))


def _read_host_json(file: Path) -> dict[str, object]:
    document = read_json_object(file)
    if document and as_text(document.get("version")) != "2.0":
        raise AppLoadError(f'{file} must have "version": "2.0", or Azure does not start the app.')
    return document


def _local_values(file: Path, local: Mapping[str, object]) -> dict[str, str]:
    if as_text(local.get("isencrypted")).lower() == "true":
        raise AppLoadError(f"{file} is encrypted. Run `func settings decrypt` in its folder.")
    values = dict(_object(file, local, "Values"))
    for name, value in _object(file, local, "ConnectionStrings").items():
        text = _lower_keys(value).get("connectionstring") if isinstance(value, dict) else value
        values[f"ConnectionStrings:{name}"] = text
    for name, value in values.items():
        if isinstance(value, dict | list):
            raise AppLoadError(
                f"{file}: the value of {name!r} must be text, or Core Tools ignores the whole "
                f"file. Write a nested setting as {name}__Key."
            )
    texts = {name: str(value) for name, value in values.items() if name and value is not None}
    _check_variables(file, texts)
    return texts


def _object(file: Path, document: Mapping[str, object], key: str) -> Mapping[str, object]:
    value = document.get(key.lower()) or {}
    if not isinstance(value, dict):
        raise AppLoadError(f"{file}: {key!r} must be a JSON object, in braces.")
    return value


def _lower_keys(document: Mapping[str, object]) -> dict[str, object]:
    return {key.lower(): value for key, value in document.items()}


def _parse_timeout(text: str) -> float:
    if text.strip() == "-1":
        return -1
    if (seconds := parse_time_span(text).total_seconds()) < 1:
        raise ValueError("write at least 00:00:01, or -1 for no limit")
    return seconds
