"""Decides who is calling and what reaches them. Every access rule is here or in the SDK."""

from tollbar.gate.caller import Caller, Identity
from tollbar.gate.gate import Gate
from tollbar.gate.sessions import Sessions

__all__ = ["Caller", "Gate", "Identity", "Sessions"]
