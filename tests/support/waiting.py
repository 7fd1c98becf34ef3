"""Waiting for another process."""

from deploy.pool.waiting import wait_until

__all__ = ["wait_until"]
