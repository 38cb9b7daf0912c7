"""Whether a model would start warm, answered without compiling its programs."""

import os
import shlex
from dataclasses import dataclass
from functools import partial
from typing import Literal

from shadercache.cache import CacheDir, RoundTripEntry, Store, resolve_folder
from shadercache.compiler import round_trip
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.lookup import KEEPS_NOTHING, Lookup
from shadercache.compiler.outcome import why_not_primed
from shadercache.device import BackendChoice, Device
from shadercache.errors import ModelError
from shadercache.graph import ModelSource
from shadercache.programs import shader_of
from shadercache.runtime.kernel import Kernel
from shadercache.runtime.preparation import prepare_model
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
    """Say whether a model would start warm. It opens the device, to learn its identity."""
    request = resolve_request(backend, device, workers=0, progress=False)
    with (
        Store(resolve_folder(cache_dir), writable=False) as store,
        CompilePass(store, request, here=True) as compiler,
    ):
        if isinstance(model, Kernel):
            name, stored = model.name, True
            look_up = partial(compiler.look_up, [shader_of(model._program, compiler.info.target)])
        else:
            _require_more_than_a_name(store, model)
            prepared = prepare_model(store, compiler, model)
            name, stored = prepared.name, prepared.stored
            look_up = partial(compiler.look_up, prepared.shaders, prepared.programs)
        info, lookups, trip = compiler.info, look_up(), compiler.trip
        if any(map(_needs_round_trip, lookups)) and not (trip and trip.is_settled):
            trip = compiler.trip = _round_trip(store, info.device) or trip
            lookups = look_up()
        opening_cached = compiler.is_opening_cached
    programs = tuple(_verdict(lookup, trip) for lookup in lookups)
    return ModelCheck(name, info.device, programs, opening_cached, stored)


def _needs_round_trip(lookup: Lookup) -> bool:
    return lookup.reason == KEEPS_NOTHING or bool(lookup.entry and lookup.entry.primed)


def _round_trip(store: Store, device: Device) -> RoundTripEntry | None:
    """Find out whether the driver keeps anything. The answer is all that `check` ever stores."""
    from shadercache.compiler.worker_process import WorkerStartError

    try:
        trip = round_trip.in_workers(device)
    except WorkerStartError:
        return None
    if store.location.own.is_trusted():
        with Store(store.folder) as writable:
            writable.put_round_trip(trip)
    return trip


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


def _verdict(lookup: Lookup, trip: RoundTripEntry | None) -> ProgramCheck:
    name, key = lookup.program.name, lookup.program.key
    if lookup.reason or lookup.entry is None:
        return ProgramCheck(name, key, "miss", lookup.reason)
    if not lookup.entry.primed:
        return ProgramCheck(name, key, "warm", None)
    reason = why_not_primed(lookup, trip)
    return ProgramCheck(name, key, "miss" if reason else "primed", reason)
