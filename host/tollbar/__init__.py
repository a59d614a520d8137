"""Tollbar: a plugin host for agents."""
