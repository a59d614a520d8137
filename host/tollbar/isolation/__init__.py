"""Packages that run in a process of their own. `child/` is the code of that process."""
