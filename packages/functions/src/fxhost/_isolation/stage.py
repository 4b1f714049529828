"""Taking turns with the process.

A process has one environment, one `sys.modules` and one working directory. Each open host has a
scene of its own, and the one on stage is that of the host which was last started or used.
"""

import atexit
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from functools import partial

from fxhost._app.app import App
from fxhost._errors import WorkerError
from fxhost._guard import guarding
from fxhost._isolation import environment

__tracebackhide__ = True

Prop = Callable[[], AbstractContextManager[object]]
"""Changes something in the process, for as long as it is entered. It may be entered again."""

running_invocation: ContextVar[str | None] = ContextVar("running_invocation", default=None)
"""The id of the invocation that the calling code is part of."""

_LONGEST_WAIT = 30.0


class Scene:
    """What one host puts into the process. Enter it while the app's code runs."""

    def __init__(self, app: App, *props: Prop) -> None:
        self.app = app
        self.overlay = environment.Overlay(app.environment)
        self._props: list[Prop] = [
            partial(guarding, app.allow_hosts),
            self.overlay.applied,
            *props,
        ]
        self._in_place = ExitStack()

    def open(self) -> None:
        with _stage.turn:
            _stage.show(self)
            _stage.open.append(self)

    def add(self, prop: Prop) -> None:
        """Make `prop` part of the scene from now on."""
        with self:
            self._in_place.enter_context(prop())
            self._props.append(prop)

    def close(self) -> None:
        with _stage.turn:
            _stage.open.remove(self)
            if _stage.current is self:
                _stage.show(_stage.open[-1] if _stage.open else None)

    def put_up(self) -> None:
        with ExitStack() as props:
            for prop in self._props:
                props.enter_context(prop())
            self._in_place = props.pop_all()

    def take_down(self) -> None:
        self._in_place.close()

    def __enter__(self) -> None:
        with _stage.turn:
            if _stage.current is not self:
                if self not in _stage.open:
                    raise WorkerError("This FunctionHost is closed.")
                _stage.show(self)
            if not _stage.busy:
                _stage.working_directory = os.getcwd()
                os.chdir(self.app.folder)
            _stage.busy += 1

    def __exit__(self, *_: object) -> None:
        with _stage.turn:
            _stage.busy -= 1
            if not _stage.busy:
                _stage.turn.notify_all()
                os.chdir(_stage.working_directory)


class _Stage:
    def __init__(self) -> None:
        self.turn = threading.Condition()
        self.backdrop: Scene | None = None
        self.open: list[Scene] = []
        self.current: Scene | None = None
        self.busy = 0
        self.working_directory = ""

    def show(self, scene: Scene | None) -> None:
        patience = 0 if running_invocation.get() else _LONGEST_WAIT
        if not self.turn.wait_for(lambda: not self.busy or self.current is scene, patience):
            assert self.current
            raise WorkerError(
                f"The app in {self.current.app.folder} is still running a function, and two "
                'hosts cannot run at once in one process. Give one of them worker="process".'
            )
        if self.current is scene:
            return
        leaving, self.current = self.current, None
        if leaving:
            leaving.take_down()
        if scene:
            scene.put_up()
        self.current = scene


_stage = _Stage()


def set_backdrop(scene: Scene | None) -> None:
    """Put up a scene that stays behind every host's, or with `None`, take it down."""
    if _stage.backdrop:
        _stage.backdrop.take_down()
    if scene:
        scene.put_up()
    _stage.backdrop = scene


@atexit.register
def _clear_stage() -> None:
    # Left to the collector, props would be taken down after the interpreter has dismantled `sys`.
    if _stage.current:
        _stage.current.take_down()
    set_backdrop(None)


def inherited_environment() -> dict[str, str]:
    """Return the environment as it would be without fxhost."""
    variables = dict(os.environ)
    for scene in filter(None, [_stage.current, _stage.backdrop]):
        variables = scene.overlay.without(variables)
    return variables


def tests_directory() -> str:
    """Return the working directory, which is another while app code runs."""
    with _stage.turn:
        return _stage.working_directory if _stage.busy else os.getcwd()


def sweep() -> None:
    """Remove what a test's own clean-up has brought back of a closed host."""
    scene = _stage.current or _stage.backdrop
    environment.sweep(scene.app.environment if scene else {})
