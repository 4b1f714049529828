import unittest

from fxhost import FunctionHost

from todo import store


class TodoTests(unittest.TestCase):
    def setUp(self):
        store.todos.clear()
        self.host = self.enterContext(FunctionHost())

    def test_a_created_todo_is_listed(self):
        created = self.host.http.post("/api/todos", json={"title": "Buy milk"}).json()

        self.assertEqual(self.host.http.get("/api/todos").json(), [created])

    def test_an_import_adds_a_todo_and_sends_a_receipt(self):
        run = self.host.invoke("import_todo", {"title": "Buy milk"})

        self.assertIn(run.outputs["receipt"].json()["imported"], store.todos)
