"""What the router keeps between two looks: queues, copies, places, and the jobs due a look."""
