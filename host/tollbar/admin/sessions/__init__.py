"""Minting, delegating, listing and revoking sessions."""
