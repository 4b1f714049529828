"""A command line joined with the project's `testconfig.toml`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fxhost_core.config import Config, read_config
from fxhost_core.config_file import nearest_config_file
from fxhost_core.errors import ConfigError, UsageError, suggest
from fxhost_core.runs import RunRequest, Selection
from fxhost_runner.cli import values
from fxhost_runner.cli.arguments import Arguments
from fxhost_runner.cli.options import OPTIONS, Option, Options, check_together, clash, in_force

_IGNORE_VARIABLE = "TESTINGPLATFORM_EXITCODE_IGNORE"
_NO_DEFAULT = {"config-file", "help", "version"}

# An option on the command line sets these defaults aside. Naming uids does so for whatever is
# about the whole suite, so that the command under a failure reruns it in any project.
_OVERRULES = {
    "filter-uid": {"filter", "shard", "minimum-expected-tests"},
    "no-ansi": {"ansi"},
    "no-progress": {"progress"},
}


class Invocation(NamedTuple):
    """Everything that a command is to go by."""

    arguments: Arguments
    options: Options
    """Those of the command line, over the defaults in `[options]`."""
    request: RunRequest

    @property
    def config(self) -> Config:
        return self.request.config


def resolve(arguments: Arguments) -> Invocation:
    """Read the configuration as it is now, and lay the command line over it."""
    places = [path.partition("::") for path in arguments.paths]
    config = _load_config(arguments.options.config_file, [path for path, _, _ in places])
    paths = [_test_path(path, config.root) for path, _, _ in places]
    typed = _anchored(arguments.options.given, Path.cwd())
    # As in pytest, a test adds to the other paths. The root holds them all, and has no uid.
    if any(inside for _, _, inside in places) and "." not in paths:
        uids = [path + "".join(place[1:]) for path, place in zip(paths, places, strict=True)]
        typed["filter-uid"] = (*uids, *typed.get("filter-uid", ()))
    options = Options({**_defaults(config, typed), **typed, **_from_environment()})
    if bool(options.server) != bool(options.client_port):
        raise UsageError("--server and --client-port must be used together.")
    host = config.test_host
    config = config._replace(
        testing_framework=options.testing_framework or config.testing_framework,
        engine_args=config.engine_args + arguments.engine_args,
        typed_args=arguments.engine_args,
        test_host=host._replace(force_launch=options.given.get("force-launch", host.force_launch)),
    )
    selection = Selection(
        paths=tuple(dict.fromkeys(paths)),
        uids=options.filter_uid,
        name=options.filter,
        tree_filter=options.treenode_filter,
        shard=options.shard,
    )
    request = RunRequest(
        config,
        selection,
        workers=options.workers,
        max_failures=options.maximum_failed_tests,
        debug_port=options.debug,
    )
    return Invocation(arguments, options, request)


def _load_config(named: Path | None, paths: Sequence[str]) -> Config:
    """Read the named file, else the one that all the paths share, else the working directory's."""
    try:
        here = Path.cwd()
    except OSError as error:
        raise UsageError(f"The working directory cannot be used: {error.strerror}.") from error
    if named is None:
        files = {nearest_config_file(Path(os.path.abspath(path))) for path in paths}
        file = (files.pop() if len(files) == 1 else None) or nearest_config_file(here)
        return read_config(file) if file else Config(root=here)
    if not os.path.isfile(named):
        raise UsageError(f"--config-file: there is no file {named}.")
    return read_config(named)


def _defaults(config: Config, typed: Mapping[str, object]) -> dict[str, Any]:
    """Read `[options]`, leaving out what the command line overrules or cannot be used with."""
    try:
        defaults = {name: _default(name, setting) for name, setting in config.options.items()}
        check_together(in_force(defaults))
    except ValueError as error:
        raise ConfigError(f"{config.file}: {str(error).removesuffix('.')}.") from None
    kept = {
        name: setting
        for name, setting in defaults.items()
        if not any(
            clash(name, other) or name in _OVERRULES.get(other, ()) for other in in_force(typed)
        )
    }
    return _anchored(kept, config.root)


def _default(name: str, setting: object) -> object:
    if name in _NO_DEFAULT:
        raise ValueError(f"{name!r} works only on the command line, not in [options]")
    if name not in OPTIONS:
        hint = suggest(name, OPTIONS.keys() - _NO_DEFAULT)
        raise ValueError(f"unknown key {name!r} in [options]. {hint}")
    try:
        return _read_setting(OPTIONS[name], setting)
    except ValueError as error:
        raise ValueError(f"options.{name}: {error}") from None


def _read_setting(option: Option[Any], setting: object) -> object:
    match setting:
        case True if option.implied is not None:
            return option.read(option.implied)
        case False if option.implied is not None:
            return False if option.implied == "on" else None
        case str() | list() if option.takes_many:
            return (setting,) if isinstance(setting, str) else tuple(map(str, setting))
        case list() if option is Options.ignore_exit_code:
            return option.read(";".join(map(str, setting)))
        case str() | int() if not isinstance(setting, bool):
            return option.read(str(setting))
    raise ValueError(f"it takes {option.metavar or 'true or false'}")


def _from_environment() -> dict[str, object]:
    if not (codes := os.environ.get(_IGNORE_VARIABLE)):
        return {}
    try:
        return {Options.ignore_exit_code.name: values.exit_codes(codes)}
    except ValueError as error:
        raise UsageError(f"{_IGNORE_VARIABLE}: {error}.") from None


def _anchored(given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    return {name: folder / it if isinstance(it, Path) else it for name, it in given.items()}


def _test_path(typed: str, root: Path) -> str:
    """Turn a path from the working directory into one from the root."""
    if not os.path.exists(typed):
        raise UsageError(
            f"There is no file or folder '{typed}'. "
            "To name a test, use --filter-uid with its uid, or --filter with part of its name."
        )
    path = Path(os.path.abspath(typed))
    if not path.is_relative_to(root) and path.resolve().is_relative_to(root.resolve()):
        path, root = path.resolve(), root.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
