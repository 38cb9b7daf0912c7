"""Keeps bind groups for later plans, which mostly bind the same buffers again."""

from collections.abc import Callable, Hashable
from typing import Any

from shadercache.backends.recording import Buffer
from shadercache.device import Launch

_GENERATION_SIZE = 4096


class BindGroupCache:
    """Holds two generations, and drops the groups that a whole generation has not asked for.

    That is also how the groups of a released buffer go. They hold none of its memory meanwhile.
    """

    def __init__(self, create: Callable[[Any, Buffer, Launch[Buffer]], Any]) -> None:
        self._create = create
        self._recent: dict[Hashable, Any] = {}
        self._older: dict[Hashable, Any] = {}

    def get(self, program: Hashable, arena: Buffer, launch: Launch[Buffer]) -> Any:
        key = (program, arena, launch.buffers)
        group = self._recent.get(key)
        if group is None:
            group = self._older.pop(key, None) or self._create(program, arena, launch)
            if len(self._recent) >= _GENERATION_SIZE:
                self._older, self._recent = self._recent, {}
            self._recent[key] = group
        return group
