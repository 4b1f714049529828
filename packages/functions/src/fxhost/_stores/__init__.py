"""Queues, blobs, tables, brokers and containers, held in memory for each account."""
