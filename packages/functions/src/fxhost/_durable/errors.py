"""What can go wrong with an orchestration, as a test meets it."""

from fxhost._errors import FxhostError


class DurableError(FxhostError):
    """A request to the task hub was refused, or something in it did not end well."""


class OrchestrationFailedError(DurableError):
    """An orchestration failed or was terminated. The cause is the exception that began it."""


class OrchestrationStuckError(DurableError):
    """An orchestration awaits something that no amount of time would bring."""


class OrchestrationLimitError(DurableError):
    """Durable work went on for so long that it is taken to be endless."""


class NotFound(DurableError):
    """No such instance."""


class BadRequest(DurableError):
    """No such function, or an id that Azure would not take."""


class AlreadyExists(DurableError):
    """An unfinished instance has that id."""


class WrongState(DurableError):
    """The instance is not in a state that allows the request."""


class AlreadyFinished(WrongState):
    """The instance has finished."""
