"""Whether a model would start warm, answered without compiling its programs."""

from dataclasses import dataclass
from typing import Literal

from shadercache.cache import CacheDir, Store, resolve_folder
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.lookup import Lookup
from shadercache.device import BackendChoice, Device
from shadercache.graph import ModelSource
from shadercache.runtime.preparation import obtain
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
    """`opening_cached` covers the code that the driver compiles for itself as a device opens.

    Without `graph_cached`, `load` has to read and prepare the model, but that compiles nothing.
    """

    name: str
    device: Device
    programs: tuple[ProgramCheck, ...]
    opening_cached: bool
    graph_cached: bool = False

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
    with (
        Store(resolve_folder(cache_dir), writable=False) as store,
        CompilePass(store, request, here=True) as compiler,
    ):
        needs = obtain(store, compiler, model)
        lookups = compiler.look_up(needs.shaders, needs.programs)
        device = compiler.device
        cached = {name for entry in store.openings(device.backend) for name in entry.files}
    opening_cached = cached.issuperset(compiler.opening.files)
    programs = tuple(map(_verdict, lookups))
    return ModelCheck(needs.name, device, programs, opening_cached, needs.stored)


def _verdict(lookup: Lookup) -> ProgramCheck:
    name, key = lookup.program.name, lookup.program.key
    if lookup.entry is None:
        return ProgramCheck(name, key, "miss", lookup.reason)
    return ProgramCheck(name, key, "primed" if lookup.entry.primed else "warm", None)
