"""The records of a history. Payloads are JSON text, which only codecs look into."""

import traceback
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from fxhost._errors import RemoteError


class Status(StrEnum):
    """An instance's runtime status, as Azure spells it."""

    PENDING = "Pending"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    COMPLETED = "Completed"
    FAILED = "Failed"
    TERMINATED = "Terminated"


class Kind(StrEnum):
    """What an event records, under the Durable Task Framework's name for it."""

    EPISODE = "OrchestratorStarted"
    STARTED = "ExecutionStarted"
    COMPLETED = "ExecutionCompleted"
    TERMINATED = "ExecutionTerminated"
    SUSPENDED = "ExecutionSuspended"
    RESUMED = "ExecutionResumed"
    REWOUND = "ExecutionRewound"
    CONTINUED = "ContinueAsNew"
    TASK = "TaskScheduled"
    TASK_COMPLETED = "TaskCompleted"
    TASK_FAILED = "TaskFailed"
    CHILD = "SubOrchestrationInstanceCreated"
    CHILD_COMPLETED = "SubOrchestrationInstanceCompleted"
    CHILD_FAILED = "SubOrchestrationInstanceFailed"
    TIMER = "TimerCreated"
    TIMER_FIRED = "TimerFired"
    SENT = "EventSent"
    RAISED = "EventRaised"
    CALL = "EntityOperationCalled"
    CALL_COMPLETED = "EntityOperationCompleted"
    CALL_FAILED = "EntityOperationFailed"
    SIGNAL = "EntityOperationSignaled"
    LOCK = "EntityLockRequested"
    LOCK_GRANTED = "EntityLockGranted"
    UNLOCK = "EntityUnlockSent"


ANSWERS = {
    Kind.TASK: (Kind.TASK_COMPLETED, Kind.TASK_FAILED),
    Kind.CHILD: (Kind.CHILD_COMPLETED, Kind.CHILD_FAILED),
    Kind.CALL: (Kind.CALL_COMPLETED, Kind.CALL_FAILED),
    Kind.TIMER: (Kind.TIMER_FIRED,),
    Kind.LOCK: (Kind.LOCK_GRANTED,),
}
"""For each command that is answered: the kind of its success, and that of its failure."""

COMMANDS = frozenset({*ANSWERS, Kind.SENT, Kind.SIGNAL, Kind.UNLOCK})

UNSEEN = frozenset({Kind.SUSPENDED, Kind.RESUMED, Kind.REWOUND})
"""The engine acts on these itself, so orchestrators are not sent them."""

HTTP_ACTIVITY = "BuiltIn::HttpActivity"
HTTP_ACTIVITIES = frozenset({HTTP_ACTIVITY, "BuiltIn__HttpActivity"})
"""What `call_http` schedules, on each line."""


@dataclass(frozen=True, slots=True)
class Failure:
    """Why an activity, an entity operation or an orchestrator failed."""

    source: str
    """Who failed, and where it is declared."""
    type: str
    message: str
    stack: str = ""
    error: BaseException | None = None
    origin: "Failure | None" = None
    """The failure that an orchestrator did not catch, if that is all this one is."""
    fatal: bool = False
    """No orchestrator may catch it: it is the test or the app's wiring that is wrong."""

    @classmethod
    def of(cls, source: str, error: BaseException) -> "Failure":
        if isinstance(error, RemoteError):
            kind, _, message = str(error).partition(": ")
            return cls(source, kind, message, error.traceback, error)
        stack = "".join(traceback.format_tb(error.__traceback__))
        return cls(source, type(error).__name__, str(error), stack, error)

    @property
    def chain(self) -> "list[Failure]":
        """This failure, then its origin, and so on."""
        chain = [self]
        while origin := chain[-1].origin:
            chain.append(origin)
        return chain

    @property
    def root(self) -> "Failure":
        return self.chain[-1]

    def output_of(self, orchestrator: str) -> str:
        """Return what Azure gives as the output of an instance that failed so."""
        return f"Orchestrator function '{orchestrator}' failed: {self.message}"

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.type, self.message)))


@dataclass(eq=False, slots=True)
class Event:
    """A command that an orchestrator gave, or something that it was told."""

    kind: Kind
    time: datetime
    id: int = -1
    """A command's number, as its SDK counts. 2.x uses it again for a retry."""
    name: str = ""
    """Of the function, the external event or the entity operation."""
    data: str | None = None
    target: str = ""
    """The id of the child, the entity or the recipient."""
    due: datetime | None = None
    version: str = ""
    token: str = ""
    """The id of an entity request, or of a critical section."""
    locks: tuple[str, ...] = ()
    failure: Failure | None = None
    command: "Event | None" = None
    """The command that this answers."""

    def answer(
        self, time: datetime, data: str | None = None, failure: Failure | None = None
    ) -> "Event":
        kind = ANSWERS[self.kind][failure is not None]
        return Event(kind, time, -1, self.name, data, self.target, failure=failure, command=self)
