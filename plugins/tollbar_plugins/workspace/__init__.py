"""The coding tools, confined to the episode's worktree."""

from msgspec import Struct

from tollbar_sdk import config


@config
class Config(Struct, frozen=True):
    root: str | None = None
