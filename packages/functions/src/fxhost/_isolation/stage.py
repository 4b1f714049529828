"""Taking turns with the process.

A process has one environment, one `sys.modules` and one working directory. Each open host has a
scene of its own, and the one on stage is that of the host which was last started or used. Behind
them all may stand a backdrop: the scene of the project's `[app]` table.
"""

import atexit
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import ContextVar
from functools import partial

from fxhost._app.app import App
from fxhost._errors import WorkerError
from fxhost._guard import guarding
from fxhost._isolation.environment import Changes, Layers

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
        self.layer: Changes = {}
        self.while_others_run: Prop = nullcontext
        """Is entered while the app of another scene runs."""
        self._props: list[Prop] = [partial(guarding, app.allow_hosts, app.web_hosts), *props]
        self._in_place = ExitStack()

    def open(self) -> None:
        with _stage.turn:
            _stage.await_turn(self)
            self.layer = _stage.layers.open(self.app.environment)
            _stage.open.append(self)
            _stage.show(self)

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
            _stage.layers.close(self.layer)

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
                _stage.hand_to_app(self)
            _stage.busy += 1

    def __exit__(self, *_: object) -> None:
        with _stage.turn:
            _stage.busy -= 1
            if not _stage.busy:
                _stage.hand_to_tests()


class _Stage:
    def __init__(self) -> None:
        self.turn = threading.Condition()
        self.layers = Layers()
        self.backdrop: Scene | None = None
        self.open: list[Scene] = []
        self.current: Scene | None = None
        self.busy = 0
        """How many calls into the app are under way."""
        self.tests_directory = ""
        self._waiting = ExitStack()

    def await_turn(self, scene: Scene | None) -> None:
        patience = 0 if running_invocation.get() else _LONGEST_WAIT
        if not self.turn.wait_for(lambda: not self.busy or self.current is scene, patience):
            assert self.current
            raise WorkerError(
                f"The app in {self.current.app.folder} is still running a function, and two "
                'hosts cannot run at once in one process. Give one of them worker="process".'
            )

    def show(self, scene: Scene | None) -> None:
        self.await_turn(scene)
        if self.current is scene:
            return
        leaving, self.current = self.current, None
        if leaving:
            leaving.take_down()
        self.show_environment(scene)
        if scene:
            scene.put_up()
        self.current = scene

    def show_environment(self, scene: Scene | None) -> None:
        shown = scene or self.backdrop
        self.layers.show(shown.layer if shown else {})

    def hand_to_app(self, scene: Scene) -> None:
        self.layers.note_tests_changes()
        self.tests_directory = os.getcwd()
        os.chdir(scene.app.folder)
        for other in self.open:
            if other is not scene:
                self._waiting.enter_context(other.while_others_run())

    def hand_to_tests(self) -> None:
        self.turn.notify_all()
        self._waiting.close()
        self.layers.note_apps_changes()
        os.chdir(self.tests_directory)


_stage = _Stage()


def set_backdrop(scene: Scene | None) -> None:
    """Put up a scene that stays behind every host's, or with `None`, take it down."""
    with _stage.turn:
        leaving, _stage.backdrop = _stage.backdrop, scene
        if leaving:
            leaving.take_down()
            _stage.layers.close(leaving.layer)
        if scene:
            scene.layer = _stage.layers.open(scene.app.environment)
        _stage.show_environment(_stage.current)
        if scene:
            scene.put_up()


@atexit.register
def _clear_stage() -> None:
    # Left to the collector, props would be taken down after the interpreter has dismantled `sys`.
    for scene in filter(None, [_stage.current, _stage.backdrop]):
        scene.take_down()


def inherited_environment() -> dict[str, str]:
    """Return the environment as it would be without fxhost."""
    with _stage.turn:
        if not _stage.busy:
            _stage.layers.note_tests_changes()
        return _stage.layers.view({})


def tests_environment() -> dict[str, str]:
    """Return the environment as tests see it while no host is open."""
    return _stage.layers.view(_stage.backdrop.layer if _stage.backdrop else {})


def hide_settings() -> None:
    """Make `os.environ` what it would be without fxhost, until a host starts."""
    with _stage.turn:
        _stage.layers.show({})


def tests_directory() -> str:
    """Return the working directory, which is another while app code runs."""
    with _stage.turn:
        return _stage.tests_directory if _stage.busy else os.getcwd()


def sweep() -> None:
    """Remove what a test's own clean-up has brought back of a closed host."""
    with _stage.turn:
        _stage.layers.sweep()
