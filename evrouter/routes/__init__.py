"""The route language, choosing a route, limits and lint. No I/O."""
