from datetime import timedelta

import pytest
from todo import store


def test_the_heartbeat_counts_the_todos(function_host):
    store.add("Buy milk")

    run = function_host.invoke("heartbeat")

    assert [record.message for record in run.logs] == ["Alive, with 1 todos"]


def test_the_heart_beats_twelve_times_an_hour(function_host):
    assert len(function_host.clock.advance(timedelta(hours=1))) == 12


def test_an_import_adds_a_todo_and_sends_a_receipt(function_host):
    run = function_host.invoke("import_todo", {"title": "Buy milk"})

    assert store.todos[run.outputs["receipt"].json()["imported"]].title == "Buy milk"


def test_an_import_without_a_title_fails(function_host):
    with pytest.raises(KeyError, match="title"):
        function_host.invoke("import_todo", {})
