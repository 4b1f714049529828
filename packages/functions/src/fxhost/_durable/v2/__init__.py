"""azure-functions-durable 2.x: protobuf replays, and a client that speaks gRPC."""
