from fxhost.events import Blob


def test_an_upload_is_archived_and_summarized(function_host):
    function_host.blobs.upload("uploads/poem.txt", "so much depends")

    runs = function_host.drain()

    assert [run.function for run in runs] == ["archive", "summarize"]
    assert function_host.blobs["archive/poem.txt"].text == "so much depends"
    assert function_host.blobs["summaries/poem.txt.json"].json() == {"words": 3}


def test_archiving_announces_the_copy(function_host):
    function_host.invoke("archive", Blob("text", path="uploads/a.txt", content_type="text/plain"))

    assert function_host.blobs["archive/a.txt"].content_type == "text/plain"
    assert function_host.queue("archived").messages[0].json() == {"name": "a.txt"}


def test_the_first_version_stays_in_the_archive(function_host):
    function_host.blobs["archive/a.txt"] = "first"
    function_host.blobs.upload("uploads/a.txt", "second")

    function_host.drain()

    assert function_host.blobs["archive/a.txt"].text == "first"
    assert function_host.queue("archived").messages == []
