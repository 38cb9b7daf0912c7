"""From a set of shaders to machine code: look up, compile what is missing, restore."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from shadercache.backends import Backend, backends_for, is_capturable
from shadercache.cache import Manifest, OpeningEntry, ProgramEntry, ProgramRef, Store, Totals
from shadercache.compiler import capture
from shadercache.compiler.capture import Build
from shadercache.compiler.keys import device_key, manifest_key
from shadercache.compiler.lookup import STALE, Lookup, look_up, look_up_on
from shadercache.compiler.messages import Job, Open
from shadercache.compiler.pool import Pool
from shadercache.compiler.progress import progress_bar
from shadercache.compiler.records import LoadStats, ProgramInfo, ProgramReport, Request
from shadercache.compiler.resident import (
    Resident,
    folder_lock,
    has_resident_programs,
    open_resident,
)
from shadercache.device import Device, Identity, Shader
from shadercache.errors import CacheMissError

# Workers started before the model is read. Few models need fewer programs than this.
_EARLY_WORKERS = 4


@dataclass(frozen=True)
class Arrival:
    """How one program became machine code. Only one that was compiled has a `reason`."""

    program: ProgramInfo
    origin: Literal["compiled", "disk", "memory"]
    seconds: float = 0.0
    reason: str | None = None

    def report(self, device: Device) -> ProgramReport:
        name, key = self.program.name, self.program.key
        if self.origin == "compiled":
            return ProgramReport(name, key, "compiled", self.seconds, self.reason)
        return ProgramReport(
            name, key, "cached" if is_capturable(device) else "primed", self.seconds, None
        )


def count(arrivals: Sequence[Arrival]) -> LoadStats:
    origins = [arrival.origin for arrival in arrivals]
    return LoadStats(origins.count("compiled"), origins.count("disk"), origins.count("memory"))


class CompilePass:
    """A context manager. Open a device, here or in the workers, then ask for programs on it."""

    _device: Device
    _identity: Identity

    def __init__(self, store: Store, request: Request) -> None:
        self._store = store
        self._request = request
        self._pool = Pool(Open(request.backend, request.device), request.workers)
        self._resident: Resident | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            self._pool.abort()
        self._pool.close()

    def anticipate(self, *, at_least: int = 0) -> None:
        """Start workers now if there is sure to be work, to overlap reading the model."""
        backends = backends_for(self._request.backend, self._request.device)
        cold = not (has_resident_programs() or any(map(self._store.has_programs, backends)))
        self._pool.grow(_EARLY_WORKERS if cold else at_least)

    def open_here(self) -> Backend:
        self._resident = open_resident(self._store, self._request)
        self._adopt(self._resident.backend.device, self._resident.opening)
        return self._resident.backend

    def open_in_workers(self) -> Device:
        opened = self._pool.opened()
        opening = OpeningEntry(device_key(opened.identity), opened.identity, opened.files)
        self._adopt(opened.device, opening)
        return opened.device

    def provide(self, shaders: Sequence[Shader], *, may_compile: bool = True) -> list[Arrival]:
        """Get distinct shaders' machine code into the cache, and onto the device if it is here."""
        if self._resident:
            lookups = look_up_on(self._resident.backend, self._store, shaders)
        else:
            lookups = [look_up(self._store, self._identity, shader) for shader in shaders]
        built = self._resident.programs if self._resident else {}
        misses = [lookup for lookup in lookups if not lookup.entry and lookup.shader not in built]
        if misses and not may_compile:
            raise _refusal([(miss.program, miss.reason) for miss in misses])

        arrivals = {}
        with progress_bar(len(misses), wanted=self._request.progress) as advance:
            for arrival in self._arrivals(lookups, misses):
                arrivals[arrival.program] = arrival
                if arrival.origin == "compiled":
                    advance()

        compiled = [arrival for arrival in arrivals.values() if arrival.origin == "compiled"]
        hits = count(list(arrivals.values())).from_disk
        self._store.add_to_totals(Totals(hits, len(compiled), sum(a.seconds for a in compiled)))
        if compiled and not may_compile:
            raise _refusal([(arrival.program, arrival.reason) for arrival in compiled])
        return [arrivals[lookup.program] for lookup in lookups]

    def remember(self, name: str, digest: str, programs: Sequence[ProgramInfo]) -> None:
        """Record which programs a model needs on this device."""
        refs = tuple(ProgramRef(program.name, program.key) for program in programs)
        key = manifest_key(digest, self._identity)
        self._store.put_manifest(Manifest(name, key, digest, self._identity, refs))

    def _adopt(self, device: Device, opening: OpeningEntry) -> None:
        self._device, self._identity = device, opening.identity
        if opening.files:
            self._store.put_opening(opening)

    def _arrivals(self, lookups: list[Lookup], misses: list[Lookup]) -> Iterator[Arrival]:
        resident = self._resident
        if resident is None:
            # Hits go to the workers too, for only the driver can say that it accepts them.
            yield from (arrival for _, arrival in self._build_in_workers(lookups))
            return
        delegated = misses if self._workers_can_help(resident, len(misses)) else []
        for lookup in lookups:
            if lookup not in delegated:
                yield self._build_here(resident, lookup)
        for lookup, arrival in self._build_in_workers(delegated):
            self._build_here(resident, lookup)
            yield arrival

    def _workers_can_help(self, resident: Resident, misses: int) -> bool:
        if not (misses and self._request.workers) or capture.is_out_of_reach(resident.backend):
            return False
        self._pool.grow(misses)
        # They see another driver if the host changed its environment after opening this one.
        return self._pool.opened().identity == self._identity

    def _build_in_workers(self, lookups: list[Lookup]) -> Iterator[tuple[Lookup, Arrival]]:
        if lookups:
            by_shader = {lookup.shader: lookup for lookup in lookups}
            for job, build in self._pool.build([Job(x.shader, x.files) for x in lookups]):
                yield self._settle(by_shader[job.shader], build)

    def _build_here(self, resident: Resident, lookup: Lookup) -> Arrival:
        with folder_lock:
            if lookup.shader in resident.programs:
                if (entry := resident.programs[lookup.shader]) and not lookup.entry:
                    self._store.put_program(entry)
                return Arrival(lookup.program, "memory")
            build = capture.build(resident.backend, lookup.shader, lookup.files)
            lookup, arrival = self._settle(lookup, build)
            resident.programs[lookup.shader] = lookup.entry
            return arrival

    def _settle(self, lookup: Lookup, build: Build) -> tuple[Lookup, Arrival]:
        """Store what the driver compiled, which also heals an entry that it did not accept."""
        program = lookup.program
        if build.hit:
            return lookup, Arrival(program, "disk", build.seconds)
        arrival = Arrival(program, "compiled", build.seconds, lookup.reason or STALE)
        if build.files is None:
            return lookup, arrival
        entry = ProgramEntry(
            name=program.name,
            key=program.key,
            source=program.source,
            identity=self._identity,
            compile_seconds=build.seconds,
            primed=not is_capturable(self._device),
            files=build.files,
        )
        self._store.put_program(entry)
        return replace(lookup, entry=entry, reason=None), arrival


def _refusal(misses: list[tuple[ProgramInfo, str | None]]) -> CacheMissError:
    lines = [f"  {program.name}: {reason}" for program, reason in misses]
    advice = "Run `shadercache precompile` on this model, with this device and cache folder."
    return CacheMissError("\n".join(["the cache cannot supply these programs:", *lines, advice]))
