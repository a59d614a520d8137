"""Finds packages, validates them and turns them into surfaces."""
