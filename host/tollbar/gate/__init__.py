"""Decides who is calling and what reaches them. Every access rule is here or in the SDK."""

from tollbar.gate.authenticator import Authenticator
from tollbar.gate.caller import Caller, Identity
from tollbar.gate.gate import Gate

__all__ = ["Authenticator", "Caller", "Gate", "Identity"]
