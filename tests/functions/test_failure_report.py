"""What pytest shows of the host beside a failed test."""

from tests.functions.conftest import write_app

APP = """
    from azure.storage.queue import QueueClient

    @app.route("enlist")
    def enlist(req):
        logging.warning("two\\nlines")
        QueueClient.from_connection_string(os.environ["AzureWebJobsStorage"], "jobs").create_queue()
        return "done"
"""


def test_logs_stand_under_their_invocation_without_the_sdks_traffic(project):
    test = "def test_it(function_host): assert not function_host.http.get('/api/enlist').text"
    write_app(project.root, APP, {"test_it.py": test})
    section = project.pytest().stdout.partition("Function invocations")[2]
    heading, *logs = section.partition("\n=")[0].splitlines()[1:]
    assert heading.startswith("enlist succeeded")
    assert logs == ["    WARNING  two", "    lines"]
