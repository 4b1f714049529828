"""Finding the new work in a 1.x orchestrator's reply.

The reply lists every action since the start, with no ids. The SDK and Azure's extension each count
ids in private, and agree because the extension plays the list against the history. So does this.
The inputs of orchestrators and entities are JSON text already, and 1.x encodes them once more.
"""

import json
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any

from fxhost._durable.events import ANSWERS, COMMANDS, HTTP_ACTIVITY, Event, Kind
from fxhost._durable.history import describe

Action = dict[str, Any]
Done = Callable[[bool], None]
"""Called when an action finishes, with whether it succeeded."""


class ActionType(IntEnum):
    ACTIVITY = 0
    ACTIVITY_WITH_RETRY = 1
    CHILD = 2
    CHILD_WITH_RETRY = 3
    CONTINUE_AS_NEW = 4
    TIMER = 5
    WAIT = 6
    CALL_ENTITY = 7
    HTTP = 8
    SIGNAL_ENTITY = 9
    WHEN_ANY = 11
    WHEN_ALL = 12


class NonDeterministic(Exception):
    """The actions are not those that made the history."""


class Interpreter:
    """Plays one reply's actions. Each starts when the one before it has finished."""

    def __init__(self, execution: str, default_version: str) -> None:
        self._execution = execution
        self._default_version = default_version
        self._given: list[Action] = []
        self._actions: deque[Action] = deque()
        self._can_go_on = False
        self._next_id = 0
        self._current: Action | None = None
        self._cancelled: deque[int] = deque()
        self._pauses: set[int] = set()
        self._waits: defaultdict[str, deque[Done]] = defaultdict(deque)
        self._early: Counter[str] = Counter()
        self._taken_early: set[str] = set()
        self.open: dict[int, Done] = {}
        self.commands: dict[int, Event] = {}
        """Those that the history does not have yet."""
        self.continuation: Event | None = None
        self.carried: list[Event] = []
        self.misread: set[str] = set()
        """Events raised early, for which the SDK gives the orchestrator the wrong data."""
        self.changed: int | None = None
        """The id of the first command whose input or time is not what the history has."""

    def leads_to(self, actions: list[Action]) -> bool:
        """Whether playing only the new events gives what playing the whole history would."""
        return self._can_go_on and actions[: len(self._given)] == self._given

    def play(self, actions: list[Action], history: Iterable[Event], now: datetime) -> None:
        """Play events that have not been played. The last call's commands are taken as given."""
        self._actions += actions[len(self._given) :]
        self._given, self._now, self.commands = actions, now, {}
        self._advance()
        for event in history:
            if event.kind in COMMANDS:
                self._match(event)
            elif event.command:
                self._finish(event.command.id, event.failure is None)
            elif event.kind is Kind.RAISED:
                self._receive(event)
        # Had it run out of actions, or were it now to end a timer, the next would start earlier.
        self._can_go_on = self._current is not None and not self._cancelled
        while self._cancelled:
            self._finish(self._cancelled.popleft(), True)

    @property
    def exhausted(self) -> bool:
        """Whether every action has finished, and nothing but waits for events is left open."""
        return self._current is None and not self.open

    @property
    def behind(self) -> bool:
        """Whether the orchestrator has gone on past an action that is not finished."""
        return bool(self._actions)

    @property
    def waits(self) -> tuple[str, ...]:
        return tuple(name for name, waiting in self._waits.items() if waiting)

    @property
    def unread(self) -> list[str]:
        return [name for name, count in self._early.items() if count]

    def _advance(self) -> None:
        while self._current is None and self._actions:
            self._current = self._actions.popleft()
            self._start(self._current, self._release)

    def _release(self, _: bool) -> None:
        self._current = None

    def _match(self, past: Event) -> None:
        # A cancelled timer ends only when the history needs it to. Were it to end at once, what
        # follows a race would take the ids that the winner's retries had.
        while past.id not in self.commands and self._cancelled:
            self._finish(self._cancelled.popleft(), True)
        command = self.commands.pop(past.id, None)
        named = past.kind in (Kind.TASK, Kind.CHILD)
        if not command or command.kind is not past.kind or (named and command.name != past.name):
            raise NonDeterministic(
                f"step {past.id} was {describe(past)} when it first ran, and on replay it is "
                f"{describe(command) if command else 'missing'}"
            )
        same_time = command.due == past.due or past.id in self._pauses
        if self.changed is None and not (same_time and command.data == past.data):
            self.changed = past.id

    def _finish(self, id_: int, succeeded: bool) -> None:
        if done := self.open.pop(id_, None):
            done(succeeded)
            self._advance()

    def _receive(self, event: Event) -> None:
        if self.continuation:
            self.carried.append(event)
        elif waiting := self._waits.get(event.name):
            waiting.popleft()(True)
            self._advance()
        else:
            self._early[event.name] += 1

    def _start(self, action: Action, done: Done) -> None:
        match action["actionType"]:
            case ActionType.WHEN_ALL:
                self._start_group(action["compoundActions"], len(action["compoundActions"]), done)
            case ActionType.WHEN_ANY:
                self._start_group(action["compoundActions"], 1, done)
            case ActionType.ACTIVITY_WITH_RETRY | ActionType.CHILD_WITH_RETRY:
                self._attempt(action, 1, done)
            case ActionType.WAIT:
                self._wait(action["externalEventName"], done)
            case ActionType.CONTINUE_AS_NEW:
                data = json.dumps(action["input"])
                self.continuation = Event(Kind.CONTINUED, self._now, data=data)
                done(True)
            case _:
                if action.get("isCanceled"):
                    self._cancelled.append(self._next_id)
                self._issue(self._command(action), done)

    def _start_group(self, members: list[Action], needed: int, done: Done) -> None:
        def count(_: bool) -> None:
            nonlocal needed
            needed -= 1
            if needed == 0:
                done(True)

        for member in members:
            self._start(member, count)
        if not members:
            done(True)

    def _attempt(self, action: Action, number: int, done: Done) -> None:
        def ended(succeeded: bool) -> None:
            if succeeded:
                return done(True)
            options = action["retryOptions"]
            # The SDK raises the last failure only after one more timer, of no length.
            if number >= options["maxNumberOfAttempts"]:
                return self._issue(self._pause(0), lambda _: done(False))
            pause = self._pause(options["firstRetryIntervalInMilliseconds"])
            return self._issue(pause, lambda _: self._attempt(action, number + 1, done))

        self._issue(self._command(action), ended)

    def _wait(self, name: str, done: Done) -> None:
        if self._early[name] > 1 or name in self._taken_early:
            self.misread.add(name)
        if self._early[name]:
            self._early[name] -= 1
            self._taken_early.add(name)
            done(True)
        else:
            self._waits[name].append(done)

    def _issue(self, command: Event, done: Done) -> None:
        self._next_id += 1
        self.commands[command.id] = command
        if command.kind in ANSWERS:
            self.open[command.id] = done
        else:
            done(True)

    def _pause(self, milliseconds: float) -> Event:
        """Return a retry's timer. Its time is ours to choose, so no replay can change it."""
        self._pauses.add(self._next_id)
        due = self._now + timedelta(milliseconds=milliseconds)
        return Event(Kind.TIMER, self._now, self._next_id, due=due)

    def _command(self, action: Action) -> Event:
        now, id_ = self._now, self._next_id
        match action["actionType"]:
            case ActionType.ACTIVITY | ActionType.ACTIVITY_WITH_RETRY:
                return Event(Kind.TASK, now, id_, action["functionName"], action["input"])
            case ActionType.HTTP:
                return Event(Kind.TASK, now, id_, HTTP_ACTIVITY, json.dumps(action["httpRequest"]))
            case ActionType.TIMER:
                return Event(Kind.TIMER, now, id_, due=datetime.fromisoformat(action["fireAt"]))
            case ActionType.CHILD | ActionType.CHILD_WITH_RETRY:
                name, data = action["functionName"], json.dumps(action["input"])
                child = str(action.get("instanceId") or f"{self._execution}:{id_}")
                version = action.get("version") or self._default_version
                return Event(Kind.CHILD, now, id_, name, data, child, version=version)
            case ActionType.CALL_ENTITY | ActionType.SIGNAL_ENTITY as which:
                kind = Kind.CALL if which == ActionType.CALL_ENTITY else Kind.SIGNAL
                name, data = action["operation"], json.dumps(action["input"])
                token = str(uuid.UUID(int=int(self._execution, 16) ^ id_))
                return Event(kind, now, id_, name, data, action["instanceId"], token=token)
        raise NotImplementedError(f"fxhost does not know the action type {action['actionType']}")
