"""Whether a model would start warm, answered without compiling its programs."""

from dataclasses import dataclass
from typing import Literal

from shadercache.backends import BackendChoice
from shadercache.cache import CacheDir, Store, resolve_folder
from shadercache.compiler.lookup import Lookup, look_up_on
from shadercache.compiler.resident import open_resident
from shadercache.device import Device, class_of
from shadercache.graph import ModelSource, read_model
from shadercache.planner import prepare
from shadercache.runtime.settings import resolve_request


@dataclass(frozen=True)
class ProgramCheck:
    """Only a miss has a `reason`."""

    name: str
    key: str
    status: Literal["warm", "primed", "miss"]
    reason: str | None


@dataclass(frozen=True)
class ModelCheck:
    """`opening_cached` covers the code that the driver compiles for itself as a device opens."""

    name: str
    device: Device
    programs: tuple[ProgramCheck, ...]
    opening_cached: bool

    @property
    def status(self) -> Literal["warm", "primed", "miss"]:
        statuses = {program.status for program in self.programs}
        if "miss" in statuses or not self.opening_cached:
            return "miss"
        return "primed" if "primed" in statuses else "warm"


def check(
    model: ModelSource,
    *,
    backend: BackendChoice | None = None,
    device: Device | str | None = None,
    cache_dir: CacheDir = None,
) -> ModelCheck:
    """It opens the device, to learn its identity, and adds nothing to the cache."""
    request = resolve_request(backend, device, workers=0, progress=False)
    graph = read_model(model)
    prepared = prepare(graph)
    with Store(resolve_folder(cache_dir)) as store:
        resident = open_resident(store, request)
        gpu = resident.backend
        lookups = look_up_on(gpu, store, prepared.shaders(class_of(gpu.device)))
        cached = {name for entry in store.openings(gpu.device.backend) for name in entry.files}
    opening_cached = cached.issuperset(resident.opening.files)
    return ModelCheck(graph.name, gpu.device, tuple(map(_verdict, lookups)), opening_cached)


def _verdict(lookup: Lookup) -> ProgramCheck:
    name, key = lookup.program.name, lookup.program.key
    if lookup.entry is None:
        return ProgramCheck(name, key, "miss", lookup.reason)
    return ProgramCheck(name, key, "primed" if lookup.entry.primed else "warm", None)
