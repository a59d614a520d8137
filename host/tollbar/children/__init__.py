"""Processes that the host starts and supervises: stdio servers and isolated packages."""

from tollbar.children.backoff import Backoff
from tollbar.children.child import Child, LineTooLong, describe_status
from tollbar.children.children import Children

__all__ = ["Backoff", "Child", "Children", "LineTooLong", "describe_status"]
