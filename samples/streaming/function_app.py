import hashlib
import itertools

import azure.functions as func
from azurefunctions.extensions.http.fastapi import JSONResponse, Request, StreamingResponse

app = func.FunctionApp()


@app.route("ticks", methods=["GET"])
async def ticks(req: Request) -> StreamingResponse:
    events = (f"data: {count}\n\n" for count in itertools.count(1))
    return StreamingResponse(events, media_type="text/event-stream")


@app.route("uploads/{name}", methods=["PUT"])
async def upload(req: Request) -> JSONResponse:
    digest = hashlib.sha256()
    async for chunk in req.stream():
        digest.update(chunk)
    return JSONResponse({"name": req.path_params["name"], "sha256": digest.hexdigest()})
