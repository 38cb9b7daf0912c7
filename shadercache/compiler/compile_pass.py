"""From a set of shaders to machine code: look up, compile what is missing, restore."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from shadercache.backends import Backend, driver_folder, is_capturable, shares_files
from shadercache.cache import ProgramEntry, ProgramRef, StartupEntry, Store, Totals
from shadercache.compiler import capture
from shadercache.compiler.arrivals import Arrival, totals_of
from shadercache.compiler.capture import Build
from shadercache.compiler.claims import Claims
from shadercache.compiler.lookup import STALE, Lookup, look_up, out_of_reach
from shadercache.compiler.progress import progress_bar
from shadercache.compiler.records import ProgramInfo, Request
from shadercache.compiler.resident import (
    Resident,
    folder_lock,
)
from shadercache.compiler.workshop import Workshop
from shadercache.device import Device, Identity, Shader, Target
from shadercache.errors import CacheMissError

if TYPE_CHECKING:
    from shadercache.compiler.sharing import Sharing

_REMOTE = "SHADERCACHE_REMOTE"


def sharing_for(store: Store) -> Sharing | None:
    if not (url := os.environ.get(_REMOTE)):
        return None
    from shadercache.compiler.sharing import Sharing

    return Sharing(store, url)


class CompilePass:
    """A context manager: `order` programs, do something useful, then `collect` them.

    Entering starts to open the device, in this process if `here` and otherwise in the workers.
    Whatever needs the device waits for that.
    """

    def __init__(
        self, store: Store, request: Request, *, here: bool, may_compile: bool = True
    ) -> None:
        self._store = store
        self._request = request
        self._may_compile = may_compile
        self._workshop = Workshop(store, request, here=here, may_compile=may_compile)
        self._ordered: dict[Shader, Lookup] = {}
        self._sequence: list[Shader] = []
        self._compiled: list[ProgramEntry] = []
        self._fetched: set[ProgramRef] = set()
        self._claims = Claims(store)
        # What is ordered waits in the workshop or in one of these.
        self._to_build_here: list[Lookup] = []
        self._claimed_elsewhere: list[Lookup] = []

    def __enter__(self) -> Self:
        self._workshop.__enter__()
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        with self._claims:
            self._workshop.__exit__(failure)
        if self._ordered and not failure:
            self._store_again()
            if self._compiled and self._sharing:
                self._sharing.upload(self._compiled)

    @property
    def device(self) -> Device:
        return self._workshop.device

    @property
    def identity(self) -> Identity:
        return self.opening.identity

    @property
    def target(self) -> Target:
        return self._workshop.target

    @property
    def opening(self) -> StartupEntry:
        return self._workshop.opening

    @property
    def backend(self) -> Backend:
        """Only a device that is opened here has one."""
        assert self._resident
        return self._resident.backend

    def look_up(self, shaders: Sequence[Shader], known: Sequence[ProgramRef] = ()) -> list[Lookup]:
        """`known` is what a manifest lists for these shaders."""
        keys = dict(known)
        lookups = [look_up(self._store, self.identity, s, keys.get(s.name)) for s in shaders]
        return lookups if self._workshop.can_restore else list(map(out_of_reach, lookups))

    def order(
        self, shaders: Sequence[Shader], known: Sequence[ProgramRef] = ()
    ) -> tuple[ProgramInfo, ...]:
        """Set the workers to the programs that need them, and return at once."""
        new = [shader for shader in dict.fromkeys(shaders) if shader not in self._ordered]
        self._sequence += new
        # Starting a slow program last would leave every other worker waiting for it.
        new.sort(key=lambda shader: -len(shader.wgsl))
        # Looking one up takes a rewrite, so each goes to the workers before the next is begun.
        # A refusal names all the misses, though, and a remote is asked for all at once.
        singly = self._may_compile and not os.environ.get(_REMOTE)
        for batch in [[shader] for shader in new] if singly else [new]:
            lookups = self._fetch(self.look_up(batch, known))
            self._ordered |= {lookup.shader: lookup for lookup in lookups}
            misses = [lookup for lookup in lookups if self._is_miss(lookup)]
            if misses and not self._may_compile:
                raise _refusal([(miss.program, miss.reason) for miss in misses])
            self._assign(self._claim(lookups))
        return tuple(self._ordered[shader].program for shader in shaders)

    def interrupt(self) -> None:
        """Kill the workers. Any thread may call this."""
        self._claims.interrupt()
        self._workshop.interrupt()

    def collect(self, on_arrival: Callable[[int, int], None] | None = None) -> list[Arrival]:
        """Get all that was ordered into the cache, and onto the device if it is here.

        `on_arrival` is told how many programs have arrived, and how many will.
        """
        arrivals = {}
        misses = sum(map(self._is_miss, self._ordered.values()))
        with progress_bar(misses, wanted=self._request.progress) as advance:
            for arrival in self._arrivals():
                arrivals[arrival.program] = arrival
                self._claims.release(arrival.program.key)
                if arrival.origin == "compiled":
                    advance()
                if on_arrival:
                    on_arrival(len(arrivals), len(self._ordered))

        compiled = [arrival for arrival in arrivals.values() if arrival.origin == "compiled"]
        if (totals := totals_of(arrivals.values())) != Totals():
            self._store.add_to_totals(totals)
        if compiled and not self._may_compile:
            raise _refusal([(arrival.program, arrival.reason) for arrival in compiled])
        return [arrivals[self._ordered[shader].program] for shader in self._sequence]

    @property
    def _resident(self) -> Resident | None:
        return self._workshop.resident

    @cached_property
    def _sharing(self) -> Sharing | None:
        return sharing_for(self._store)

    def _is_miss(self, lookup: Lookup) -> bool:
        return not (lookup.entry or (self._resident and lookup.shader in self._resident.programs))

    def _fetch(self, lookups: list[Lookup]) -> list[Lookup]:
        """Fill in the misses that the remote can supply."""
        misses = [lookup.ref for lookup in lookups if self._is_miss(lookup)]
        if not (misses and self._sharing and self._workshop.can_restore):
            return lookups
        found = self._sharing.fetch_programs(self.identity, misses)
        self._fetched.update(found)
        return [
            replace(x, entry=found[x.ref], reason=None) if x.ref in found else x for x in lookups
        ]

    def _claim(self, lookups: list[Lookup]) -> list[Lookup]:
        """Set aside the misses that another process is compiling, and return the rest."""
        if not self._workshop.can_restore:
            return lookups
        ready = []
        for lookup in lookups:
            if not self._is_miss(lookup):
                ready.append(lookup)
            elif self._claims.take(lookup.program.key):
                ready.append(self._refresh(lookup))
            else:
                self._claimed_elsewhere.append(lookup)
        return ready

    def _refresh(self, miss: Lookup) -> Lookup:
        """Another process may have stored the program since it was looked up."""
        if entry := self._store.program(self.identity.backend, miss.ref):
            self._claims.release(entry.key)
            self._ordered[miss.shader] = replace(miss, entry=entry, reason=None)
        return self._ordered[miss.shader]

    def _assign(self, lookups: list[Lookup]) -> None:
        jobs = []
        delegating = self._request.workers and self._workshop.can_restore
        for lookup in lookups:
            # With no device here, hits go to the workers too: only the driver can accept them.
            if not self._resident or (delegating and self._is_miss(lookup)):
                jobs.append(lookup.job)
            else:
                self._to_build_here.append(lookup)
        self._workshop.submit(jobs)

    def _arrivals(self) -> Iterator[Arrival]:
        """A process waits only once it holds no claim, so no two can wait for each other."""
        yield from self._assigned_arrivals()
        while self._claimed_elsewhere:
            self._claims.pause()
            awaited, self._claimed_elsewhere = self._claimed_elsewhere, []
            self._assign(self._claim(awaited))
            yield from self._assigned_arrivals()

    def _assigned_arrivals(self) -> Iterator[Arrival]:
        resident = self._resident
        while resident and self._to_build_here:
            yield self._build_here(resident, self._to_build_here.pop(0))
        for job, build, identity in self._workshop.results():
            lookup = self._ordered[job.shader]
            if resident and identity != self.identity:
                # The host changed its environment after this device opened, and workers saw that.
                yield self._build_here(resident, lookup)
                continue
            lookup, arrival = self._settle(lookup, build)
            if resident:
                restored = self._build_here(resident, lookup)
                arrival = replace(arrival, builds=arrival.builds + restored.builds)
            yield arrival

    def _build_here(self, resident: Resident, lookup: Lookup) -> Arrival:
        with folder_lock:
            if lookup.shader in resident.programs:
                if (entry := resident.programs[lookup.shader]) and not lookup.entry:
                    self._keep(lookup, entry)
                cost = entry.compile_seconds if entry else None
                return Arrival(lookup.program, "memory", compile_seconds=cost)
            build = capture.build(resident.backend, lookup.job)
            lookup, arrival = self._settle(lookup, build)
            resident.programs[lookup.shader] = lookup.entry
            return arrival

    def _settle(self, lookup: Lookup, build: Build) -> tuple[Lookup, Arrival]:
        """Store what the driver compiled, which also heals an entry that it did not accept."""
        program, seconds, builds = lookup.program, build.seconds, (replace(build, files=None),)
        if build.hit:
            cost = lookup.entry.compile_seconds if lookup.entry else None
            fetched = lookup.ref in self._fetched
            return lookup, Arrival(
                program, "remote" if fetched else "disk", seconds, None, builds, cost
            )
        arrival = Arrival(program, "compiled", seconds, lookup.reason or STALE, builds, seconds)
        if build.files is None or (is_capturable(self.device) and not build.files):
            return lookup, arrival
        entry = ProgramEntry(
            name=program.name,
            key=program.key,
            source=program.source,
            identity=self.identity,
            compile_seconds=build.seconds,
            primed=not is_capturable(self.device),
            files=build.files,
        )
        self._compiled.append(entry)
        return self._keep(lookup, entry), arrival

    def _keep(self, lookup: Lookup, entry: ProgramEntry) -> Lookup:
        self._store.put_program(entry)
        kept = self._ordered[lookup.shader] = replace(lookup, entry=entry, reason=None)
        return kept

    def _store_again(self) -> None:
        """The cache may have been pruned, cleared or started afresh while this pass ran."""
        backend, opening = self.identity.backend, self.opening
        lost = [
            lookup.entry
            for lookup in self._ordered.values()
            if lookup.entry and not self._store.has_program(backend, lookup.ref)
        ]
        for entry in lost:
            self._store.put_program(entry)
        if self._compiled and not self._request.workers and shares_files(self.device):
            opening = replace(opening, files=driver_folder(backend).shared())
        if opening.files and (lost or self._compiled):
            self._store.put_startup(opening)


def _refusal(misses: list[tuple[ProgramInfo, str | None]]) -> CacheMissError:
    lines = [f"  {program.name}: {reason}" for program, reason in misses]
    advice = "Run `shadercache precompile` on this model, with this device and cache folder."
    return CacheMissError("\n".join(["the cache cannot supply these programs:", *lines, advice]))
