"""Whether a model would start warm, answered without compiling its programs."""

import os
import shlex
from dataclasses import dataclass
from typing import Literal

from shadercache.cache import CacheDir, Store, resolve_folder
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.lookup import Lookup
from shadercache.device import BackendChoice, Device
from shadercache.errors import ModelError
from shadercache.graph import ModelSource
from shadercache.programs import shader_of
from shadercache.runtime.kernel import Kernel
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
    model: "ModelSource | Kernel",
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
        if isinstance(model, Kernel):
            name, stored = model.name, True
            lookups = compiler.look_up([shader_of(model._program, compiler.target)])
        else:
            _require_more_than_a_name(store, model)
            needs = obtain(store, compiler, model)
            name, stored = needs.name, needs.stored
            lookups = compiler.look_up(needs.shaders, needs.programs)
        device = compiler.device
        cached = {file for entry in store.startups(device.backend) for file in entry.files}
    opening_cached = cached.issuperset(compiler.opening.files)
    programs = tuple(map(_verdict, lookups))
    return ModelCheck(name, device, programs, opening_cached, stored)


def _require_more_than_a_name(store: Store, model: ModelSource) -> None:
    """Other commands take a name from `ls`, but it does not say which programs a start needs."""
    if not isinstance(model, str | os.PathLike) or os.path.isfile(model):  # noqa: PTH113
        return
    name = os.fspath(model)
    if kind := next((each.kind for each in store.manifests() if each.name == name), None):
        raise ModelError(
            f"check needs a model's file, and {name!r} only names "
            f"a {'recording' if kind == 'exec' else kind} in the cache; "
            f"`shadercache show {shlex.quote(name)}` says whether what is stored is warm here"
        )


def _verdict(lookup: Lookup) -> ProgramCheck:
    name, key = lookup.program.name, lookup.program.key
    if lookup.entry is None:
        return ProgramCheck(name, key, "miss", lookup.reason)
    return ProgramCheck(name, key, "primed" if lookup.entry.primed else "warm", None)
