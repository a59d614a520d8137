"""Starts the packages, and holds their lifespans."""
