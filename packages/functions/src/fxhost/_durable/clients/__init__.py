"""What is asked of a task hub: the requests, and the two protocols in which they come."""
