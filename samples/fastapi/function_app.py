import azure.functions as func

from catalogue import api

app = func.FunctionApp()
middleware = func.AsgiMiddleware(api)


# `func.AsgiFunctionApp(api)` would do this, but Azure starts it only under an empty route prefix.
@app.route("{*path}")
async def catalogue(req: func.HttpRequest, context: func.Context) -> func.HttpResponse:
    return await middleware.handle_async(req, context)
