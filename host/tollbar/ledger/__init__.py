"""Charges each call before it runs, and records how it ended."""
