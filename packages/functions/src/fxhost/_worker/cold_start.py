"""Checking that an app loads without what the test process has lent it. In Azure it must."""

from collections.abc import Mapping
from contextlib import closing

from fxhost._errors import AppLoadError
from fxhost._guard import is_refusal
from fxhost._isolation.patches import Patches, patching_import
from fxhost._isolation.stage import Scene
from fxhost._worker import uplink
from fxhost._worker.copies import AppCopy
from fxhost._worker.handshake import Folders

__tracebackhide__ = True

Failures = dict[str, AppLoadError]
"""By name, the `function.json` functions that did not load."""


def prove(scene: Scene, copy: AppCopy, folders: Folders, patches: Mapping[str, object]) -> Failures:
    """Load a private copy of an app that tests have imported, or raise why it fails.

    A failure counts only if a process of its own fails too: the app may not bear a second import.
    One that the guard caused does not count: tests imported the app under a mock of that client.
    """
    try:
        with (
            scene,
            copy.modules.installed(),
            closing(copy),
            (in_place := Patches()).installed(),
            patching_import(patches, scene.app.folder, in_place),
        ):
            failures = copy.load(scene.app, folders).unloaded
    except AppLoadError as error:
        try:
            failures = {} if is_refusal(error) else _failures_in_process(scene, folders, {})
        except AppLoadError:
            raise error from error.__cause__
    else:
        failures = failures and _failures_in_process(scene, folders, {})
    return {name: error for name, error in failures.items() if not is_refusal(error)}


def check_borrowed(scene: Scene, folders: Folders, borrowed: Mapping[str, str | None]) -> None:
    """Raise `AppLoadError` if only the test run's `sys.path` has one of these modules."""
    needed = {name: place for name, place in borrowed.items() if place}
    try:
        errors = list(_failures_in_process(scene, folders, needed).values())
    except AppLoadError as error:
        errors = [error]
    for failure in errors:
        if any(f"No module named {name!r}" in str(failure) for name in borrowed):
            raise failure


def _failures_in_process(scene: Scene, folders: Folders, imports: Mapping[str, str]) -> Failures:
    from fxhost._worker.process import trial_start

    with scene:
        return trial_start(scene.app, uplink.services, folders, imports).unloaded
