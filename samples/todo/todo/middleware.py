"""A decorator that gives each request a correlation id."""

import functools
import logging
import uuid
from collections.abc import Callable

import azure.functions as func

HEADER = "x-correlation-id"

Handler = Callable[..., func.HttpResponse]


def correlated(handler: Handler) -> Handler:
    """Log the caller's correlation id, or a new one, and send it back."""

    @functools.wraps(handler)
    def wrapper(req: func.HttpRequest, **bindings: object) -> func.HttpResponse:
        correlation_id = req.headers.get(HEADER) or str(uuid.uuid4())
        logging.info("Request %s", correlation_id)
        response = handler(req, **bindings)
        response.headers[HEADER] = correlation_id
        return response

    return wrapper
