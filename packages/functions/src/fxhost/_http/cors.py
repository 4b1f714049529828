"""CORS, which is off unless `Host.CORS` in `local.settings.json` lists origins."""

from fxhost._app.app import App
from fxhost._http.request import Incoming


def is_preflight(app: App, incoming: Incoming) -> bool:
    asks = {"origin", "access-control-request-method"} <= incoming.headers.keys()
    return bool(app.cors) and incoming.method == "OPTIONS" and asks


def cors_headers(app: App, incoming: Incoming) -> dict[str, str]:
    """Return the headers to add. A foreign origin is not refused: it merely gets none."""
    origin = incoming.headers.get("origin")
    if origin is None or not {"*", origin.lower()} & set(map(str.lower, app.cors)):
        return {}
    headers = {"access-control-allow-origin": "*" if "*" in app.cors else origin}
    if app.cors_credentials:
        headers["access-control-allow-credentials"] = "true"
    if is_preflight(app, incoming):
        for asked, allowed in ("method", "methods"), ("headers", "headers"):
            if value := incoming.headers.get(f"access-control-request-{asked}"):
                headers[f"access-control-allow-{allowed}"] = value
    return headers
