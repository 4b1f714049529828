"""azure-functions-durable 1.x: JSON replays, and a client that speaks HTTP."""
