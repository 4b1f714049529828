import azure.functions as func

from shared_code import greetings


def main(req: func.HttpRequest) -> func.HttpResponse:
    return func.HttpResponse(f"{greetings.for_now()}, {req.route_params['name']}!")
