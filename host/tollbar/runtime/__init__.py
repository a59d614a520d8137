"""Runs package code in the host's own process: its start, lifespans, functions and threads."""
