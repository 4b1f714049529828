"""The .NET side of each type of binding. `table` lists them all."""
