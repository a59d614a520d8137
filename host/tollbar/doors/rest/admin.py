"""The admin endpoints."""

from tollbar.doors.rest.endpoint import Endpoint

ENDPOINTS: tuple[Endpoint, ...] = ()
