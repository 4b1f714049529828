"""The function host's part in `python -m fxhost`."""

from fxhost_core.config import Config
from fxhost_core.errors import ExitCode
from fxhost_core.hookspec import Command, hookimpl


@hookimpl
def fxhost_commands() -> list[Command]:
    return [
        Command(
            "--list-functions",
            "List the app's functions, triggers and routes, or say why it does not load.",
            _list_functions,
            choices=("text", "json"),
        ),
        Command(
            "--install-runtime",
            "Fetch Microsoft's runtime now, for an offline image with Python 3.11 or 3.12.",
            _install_runtime,
        ),
    ]


@hookimpl
def fxhost_before_collection(config: Config) -> None:
    from fxhost._startup.project import prepare

    prepare(config.root, config)


def _list_functions(config: Config, style: str | None) -> ExitCode:
    from fxhost._plugins.listing import list_functions

    return list_functions(config, as_json=style == "json")


def _install_runtime(config: Config, _: str | None) -> ExitCode:
    from fxhost._worker.install import runtime_folder

    print(f"Microsoft's runtime is in {runtime_folder()}")
    return ExitCode.SUCCESS
