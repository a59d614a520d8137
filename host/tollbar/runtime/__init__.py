"""Runs package code in this process: its start, lifespans, functions and threads."""
