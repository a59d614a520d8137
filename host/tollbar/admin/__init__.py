"""Administration: the functions behind the command line, the admin API and `host.admin`."""

from tollbar.admin.admin import Admin

__all__ = ["Admin"]
