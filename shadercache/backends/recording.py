"""Buffers, and lists of launches that are ready to replay on them."""

from dataclasses import dataclass
from typing import Any

from shadercache.backends.batches import Batcher
from shadercache.backends.parameters import Parameters
from shadercache.device import Device, Launch, Limits
from shadercache.errors import DeviceError


@dataclass(frozen=True, eq=False, slots=True)
class Buffer:
    nbytes: int
    handle: Any

    def overlaps(self, other: "Buffer") -> bool:
        """Whether both stand for one buffer of the driver's, as two of the host's may."""
        mine, theirs = (getattr(x.handle, "value", x.handle) for x in (self, other))
        return bool(mine == theirs)


@dataclass(frozen=True, eq=False, slots=True)
class Recording:
    """A list of launches, and for each the arguments of the driver calls that replay it."""

    launches: list[Launch[Buffer]]
    steps: list[Any]
    arena: Buffer
    parameters: Parameters
    buffers: frozenset[Buffer]
    batcher: Batcher

    def steps_between(self, start: int, stop: int) -> list[Any]:
        if len(self.steps) < len(self.launches):
            raise DeviceError("a recording was run after it was discarded")
        return self.steps[start:stop]


def buffers_of(launches: list[Launch[Buffer]]) -> frozenset[Buffer]:
    return frozenset().union(*[launch.buffers for launch in launches])


def grid_of(launch: Launch[Buffer], device: Device, limits: Limits) -> tuple[int, int]:
    """Fold the workgroups into as few rows as the device allows, with the least surplus."""
    limit = limits.workgroups_per_axis
    if launch.workgroups <= limit:
        return launch.workgroups, 1
    rows = -(-launch.workgroups // limit)
    if rows > limit:
        raise DeviceError(
            f"program {launch.shader.name} needs {launch.workgroups:,} workgroups, "
            f"and {device.name} launches at most {limit**2:,}"
        )
    return -(-launch.workgroups // rows), rows
