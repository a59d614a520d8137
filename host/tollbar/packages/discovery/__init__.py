"""Finds packages, installed or in sources, and reads their manifests, skills and commands."""
