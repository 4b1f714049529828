import azure.functions as func

from todo import api, background

app = func.FunctionApp()
app.register_functions(api.blueprint)
app.register_functions(background.blueprint)
