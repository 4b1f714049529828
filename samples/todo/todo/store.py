"""The todos, kept in memory. A real app would use a database."""

import os
import uuid
from dataclasses import dataclass, field

LIMIT = int(os.environ.get("TODO_LIMIT", "1000"))


class ListIsFull(Exception):
    """There is no room for another todo."""


@dataclass
class Todo:
    title: str
    done: bool = False
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


todos: dict[str, Todo] = {}


def add(title: str) -> Todo:
    if len(todos) >= LIMIT:
        raise ListIsFull(f"The list holds at most {LIMIT} todos.")
    todo = Todo(title)
    todos[todo.id] = todo
    return todo
