"""The listeners of storage queues and blobs, which give up on a message by poisoning it."""

from collections import deque
from datetime import timedelta

from fxhost._app.dotnet import parse_time_span
from fxhost._bindings import blobs, queues
from fxhost._errors import BindingError, summarise
from fxhost._invoke.values import printed
from fxhost._payload import brief
from fxhost._stores.queue_codec import LEASE, QueueCodec, as_message
from fxhost._stores.queues import BLOB_POISON, POISON, TIME_TO_LIVE, StoredMessage
from fxhost._stores.rules import StoreError
from fxhost._triggers.listener import Listener, at_least_one

__tracebackhide__ = True

_LONGEST_QUEUE_NAME = 63
_NOT_BASE64 = (
    "Azure expects base64 on a queue, and poisons any other message without running the "
    "function. Have the sender encode it (with the SDK, pass "
    "message_encode_policy=TextBase64EncodePolicy()), or set extensions.queues.messageEncoding "
    'to "none" in host.json.'
)


class _Poisoner(Listener):
    def poison(self, queue: str, text: str, cause: str, error: BaseException, key: object) -> None:
        account = self.trigger.account
        account.queues.ensure(queue)
        reason = self.trigger.mask(f"{cause}, so it went to the queue {queue!r}.")
        copy = account.queues.put(queue, text)
        summary = self.trigger.settings.redact(summarise(error))
        account.poison_reasons[copy.id] = f"{reason} {summary}"
        self.failures.final(error, reason, key)


class QueueListener(_Poisoner):
    def prepare(self) -> None:
        option = self.trigger.settings.option
        self._most = option("extensions.queues.maxDequeueCount", at_least_one, 5)
        self._delay = option("extensions.queues.visibilityTimeout", parse_time_span, timedelta())
        self._codec = QueueCodec.of(self.trigger.settings)
        self._queues = self.trigger.account.queues
        self._queue = queues.name(self.trigger)
        self._can_poison = (
            not self._queue.endswith(POISON) and len(self._queue + POISON) <= _LONGEST_QUEUE_NAME
        )

    def backlog(self) -> int:
        return self._queues.backlog(self._queue)

    def step(self) -> int:
        if not self._queues.exists(self._queue):
            return 0
        received = self._queues.receive(self._queue, 1, LEASE)
        for message in received:
            try:
                self._handle(message)
            except StoreError as error:
                # The app itself may have deleted or updated the message, and then Azure lets it be.
                if error.code not in ("MessageNotFound", "PopReceiptMismatch", "QueueNotFound"):
                    raise
                if error.status == 404:
                    self.failures.withdrawn(
                        message.id, f"{self.name!r} failed on a deleted message."
                    )
        return len(received)

    def _handle(self, message: StoredMessage) -> None:
        if (body := self._codec.decode(message.text)) is None:
            self._refuse(message)
        elif (error := self.run(as_message(message, body))) is None:
            self.failures.recovered(message.id)
            self._delete(message)
        else:
            cause = f"The message {brief(body)} failed attempt {message.dequeue_count}"
            self._retry(message, error, f"{cause} in {self.name!r}")

    def _retry(self, message: StoredMessage, error: BaseException, cause: str) -> None:
        delay = self._delay if self._can_poison else LEASE
        if self._can_poison and message.dequeue_count >= self._most:
            cause += f", and maxDequeueCount is {self._most}"
            self.poison(self._queue + POISON, message.text, cause, error, message.id)
            self._delete(message)
        elif message.expires and message.expires <= self.trigger.clock.after(delay):
            self.failures.final(error, f"{cause}, and has expired by the next.", message.id)
            self._delete(message)
        else:
            self.failures.retrying(message.id, error, f"{cause}, and comes back after {delay}.")
            self._hide(message, delay)

    def _refuse(self, message: StoredMessage) -> None:
        cause = f"The message {brief(message.text)} is not base64"
        error = BindingError(f"{cause}, so {self.name!r} did not run. {_NOT_BASE64}")
        if self._can_poison:
            self.poison(self._queue + POISON, message.text, cause, error, message.id)
            self._delete(message)
            return
        if message.dequeue_count == 1 and message.id not in self.trigger.account.poison_reasons:
            self.failures.final(error, "Its queue has no poison queue, so it stays there.")
        self._hide(message, TIME_TO_LIVE)

    def _hide(self, message: StoredMessage, delay: timedelta) -> None:
        self._queues.update(self._queue, message.id, message.pop_receipt, delay)

    def _delete(self, message: StoredMessage) -> None:
        self._queues.delete(self._queue, message.id, message.pop_receipt)


class BlobListener(_Poisoner):
    def prepare(self) -> None:
        option = self.trigger.settings.option
        self._most = option("extensions.blobs.poisonBlobThreshold", at_least_one, 5)
        self._blobs = self.trigger.account.blobs
        self._written = self._blobs.watch(blobs.container(self.trigger))
        self._match = blobs.matcher(self.trigger)
        self._waiting: deque[tuple[str, int]] = deque()
        """Paths, each with the number of its next attempt."""
        self._receipts: dict[str, str] = {}
        """The ETag that each path last fired with."""

    def backlog(self) -> int:
        if paths := self._written():
            self._waiting += [(path, 1) for path in paths if self._match(path) is not None]
        return len(self._waiting)

    def step(self) -> int:
        if not self._waiting:
            return 0
        path, attempt = self._waiting.popleft()
        key = self, path
        if not (blob := self._blobs.get(path)):
            self.failures.withdrawn(key, f"{self.name!r} failed on a blob that is now deleted.")
            return 1
        # A first attempt needs a version that has not fired, and a later one the version that did.
        if (self._receipts.get(path) == blob.etag) == (attempt == 1):
            return 1
        self._receipts[path] = blob.etag
        if (error := self.run(blob)) is None:
            self.failures.recovered(key)
            return 1
        cause = f"The blob {path!r} failed attempt {attempt} in {self.name!r}"
        if attempt < self._most:
            self.failures.retrying(key, error, self.trigger.mask(f"{cause}."))
            self._waiting.append((path, attempt + 1))
        else:
            self.poison(BLOB_POISON, self._notice(path, blob.etag), cause, error, key)
        return 1

    def _notice(self, path: str, etag: str) -> str:
        container, _, name = path.partition("/")
        notice = {
            "Type": "BlobTrigger",
            "FunctionId": f"Host.Functions.{self.name}",
            "BlobType": "BlockBlob",
            "ContainerName": container,
            "BlobName": name,
            "ETag": etag,
        }
        return QueueCodec.of(self.trigger.settings).encode(printed(notice))
