"""The .NET side of each type of binding. `registry` lists them all."""
