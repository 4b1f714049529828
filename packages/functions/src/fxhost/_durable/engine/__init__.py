"""What runs durable work: orchestrations, and the activities and entities that they call."""
