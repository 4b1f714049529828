import azure.functions as func

app = func.FunctionApp()

PRICES = {"tea": 3, "cake": 5}


@app.route("quote/{item}")
def quote(req: func.HttpRequest) -> str:
    item = req.route_params["item"]
    total = PRICES[item] * int(req.params.get("count", 1))
    return f"{item}: {total}"
