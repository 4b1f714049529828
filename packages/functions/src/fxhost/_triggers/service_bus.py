"""The Service Bus listener, and the broker's part in giving up on a message."""

from dataclasses import replace

from fxhost._bindings import service_bus
from fxhost._errors import BindingError, summarise
from fxhost._payload import brief
from fxhost._stores.service_bus import DEAD_LETTERS, Lock
from fxhost._triggers.listener import Listener, at_least_one

__tracebackhide__ = True

MOST_DELIVERIES = 10
"""Azure's default. It is a setting of the queue, which no file of the app holds."""


class ServiceBusListener(Listener):
    def prepare(self) -> None:
        trigger, option = self.trigger, self.trigger.settings.option
        self._namespace = trigger.account.service_bus
        self._path = service_bus.path(trigger)
        self._is_dead_letters = self._path.endswith(DEAD_LETTERS)
        self._has_sessions = trigger.flag("isSessionsEnabled")
        batch_size = option("extensions.serviceBus.maxMessageBatchSize", at_least_one, 1000)
        self._size = batch_size if trigger.binding.is_batch else 1
        default = option("extensions.serviceBus.autoCompleteMessages", str.lower, "true")
        self._completes = trigger.flag("autoCompleteMessages", default == "true")
        self._errors: dict[object, BaseException] = {}

    def backlog(self) -> int:
        return self._namespace.backlog(self._path)

    def step(self) -> int:
        locks = self._namespace.receive(self._path, self._size)
        sessions: dict[str | None, list[Lock]] = {}
        for lock in filter(self._admit, locks):
            session = lock.message.session_id if self._has_sessions else None
            sessions.setdefault(session, []).append(lock)
        for batch in sessions.values():
            messages = [lock.message for lock in batch]
            error = self.run(messages if self.trigger.binding.is_batch else messages[0])
            for lock in batch:
                self._settle(lock, error)
        return len(locks)

    def _admit(self, lock: Lock) -> bool:
        """Turn away a message that the broker would not deliver."""
        message = lock.message
        if self._has_sessions and not message.session_id:
            error = BindingError(
                f"{self.name!r} takes sessions, and a message has no session id. Send "
                "ServiceBusMessage(body, session_id=...). An output binding cannot set one."
            )
            self._give_up(lock, error, "Session id is null.")
            return False
        # Dead letters keep their count, and have no limit in Azure, where they would never rest.
        if message.delivery_count > MOST_DELIVERIES * (2 if self._is_dead_letters else 1):
            never_completed = BindingError(
                f"{self.name!r} never completed a message. Complete it in the function, or "
                "leave autoCompleteMessages on."
            )
            last = self._errors.pop(self._key(lock), never_completed)
            self._give_up(lock, last, "MaxDeliveryCountExceeded")
            return False
        return True

    def _give_up(self, lock: Lock, error: BaseException, reason: str) -> None:
        deliveries = lock.message.delivery_count - 1  # This one did not happen.
        lock.message = message = replace(lock.message, delivery_count=deliveries)
        description = self.trigger.settings.redact(summarise(error))
        if self._is_dead_letters:
            self._namespace.settle(message.lock_token, "defer")
        else:
            self._namespace.settle(
                message.lock_token, "dead_letter", reason=reason, description=description
            )
        fate = (
            f"The message {brief(message.body)} is a dead letter after {deliveries} "
            f"deliveries to {self.name!r}: {reason}"
        )
        self.failures.final(error, fate, self._key(lock))

    def _settle(self, lock: Lock, error: BaseException | None) -> None:
        key, message = self._key(lock), lock.message
        if not lock.outcome and (error is not None or self._completes):
            self._namespace.settle(message.lock_token, "complete" if error is None else "abandon")
        if error is None:
            self._errors.pop(key, None)
            self.failures.recovered(key)
            return
        cause = (
            f"The message {brief(message.body)} failed delivery {message.delivery_count} "
            f"in {self.name!r}"
        )
        if lock.outcome == "abandon":
            self._errors[key] = error
            self.failures.retrying(key, error, f"{cause}.")
        else:
            self.failures.final(error, f"{cause}, which had already settled it.", key)

    def _key(self, lock: Lock) -> object:
        return self._namespace, self._path, lock.message.sequence_number
