"""How bodies become the text of storage queue messages, and back: `messageEncoding`."""

import base64
from datetime import timedelta
from enum import Enum

from fxhost._app.settings import Settings
from fxhost._stores.queues import StoredMessage
from fxhost._stores.rules import StoreError
from fxhost.events import QueueMessage

LEASE = timedelta(minutes=10)
"""How long the host hides a message that it is working on."""


class QueueCodec(Enum):
    BASE64 = "base64"
    NONE = "none"

    @classmethod
    def of(cls, settings: Settings) -> "QueueCodec":
        return settings.option("extensions.queues.messageEncoding", _parse, cls.BASE64)

    def encode(self, body: str | bytes) -> str:
        if self is QueueCodec.BASE64:
            return base64.b64encode(body.encode() if isinstance(body, str) else body).decode()
        try:
            return body if isinstance(body, str) else body.decode()
        except UnicodeDecodeError:
            raise StoreError('With messageEncoding "none" a message must be UTF-8 text.') from None

    def decode(self, text: str) -> bytes | None:
        """Return the body, or `None` if the text is not in this encoding."""
        if self is QueueCodec.NONE:
            return text.encode()
        letters = text.encode().translate(None, b" \t\r\n")
        if len(letters) % 4 or b"=" in letters[:-2]:
            return None
        try:
            return base64.b64decode(letters, validate=True)
        except ValueError:
            return None


def as_message(stored: StoredMessage, body: str | bytes, reason: str | None = None) -> QueueMessage:
    return QueueMessage(
        body,
        id=stored.id,
        dequeue_count=stored.dequeue_count,
        insertion_time=stored.inserted,
        expiration_time=stored.expires,
        time_next_visible=stored.visible_at,
        pop_receipt=stored.pop_receipt,
        reason=reason,
    )


def _parse(text: str) -> QueueCodec:
    if text.lower() not in ("base64", "none"):
        raise ValueError('write "base64" or "none"')
    return QueueCodec(text.lower())
