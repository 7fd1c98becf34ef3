"""Tools for asyncio that know nothing of routing: batches, pacing, attempts and tasks."""
