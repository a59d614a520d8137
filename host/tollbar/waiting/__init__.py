"""Calls that wait for a person: approvals and questions. The state is in the store."""
