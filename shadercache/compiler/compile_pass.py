"""From a set of shaders to machine code: look up, compile what is missing, restore, store."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from shadercache.backends import Backend, backends_for
from shadercache.backends.driver_cache import Build
from shadercache.cache import Manifest, ProgramEntry, ProgramRef, RoundTripEntry, Store, Totals
from shadercache.compiler import round_trip, startup
from shadercache.compiler.claims import Claims
from shadercache.compiler.context import DeviceInfo
from shadercache.compiler.lookup import KEEPS_NOTHING, Lookup, for_driver, look_up
from shadercache.compiler.outcome import entry_for, judge, totals_of
from shadercache.compiler.progress import progress_bar
from shadercache.compiler.records import LoadRecord, ProgramInfo, Request
from shadercache.compiler.scheduler import Scheduler
from shadercache.device import AdoptedDevice, Shader
from shadercache.errors import CacheMissError, CompileError

if TYPE_CHECKING:
    from shadercache.compiler.remote import RemoteSession


def remote_for(store: Store) -> "RemoteSession | None":
    if not (url := os.environ.get("SHADERCACHE_REMOTE", "").strip()):
        return None
    from shadercache.compiler.remote import RemoteSession

    return RemoteSession(store, url)


class CompilePass:
    """A context manager: `start` on some shaders, do something useful, then `finish`.

    Making one starts to open the device, in this process if `here` and otherwise in a worker.
    Whatever needs the device waits for that.
    """

    def __init__(
        self,
        store: Store,
        request: Request,
        *,
        here: bool,
        may_compile: bool = True,
        manifests: Callable[[], Sequence[Manifest]] = tuple,
    ) -> None:
        """`manifests` finds those of the model that will be asked for, on any device."""
        self._store, self._request, self._may_compile = store, request, may_compile
        self._here = here
        self._remote = remote_for(store)
        self._claims = Claims(store)
        self._lookups: dict[Shader, Lookup] = {}
        self._claimed_elsewhere: list[Lookup] = []
        self._compiled: list[ProgramEntry] = []
        backends = backends_for(request.backend, request.device)
        offered = startup.choose(store, backends, manifests, self._remote, here=here)
        self._shared = {key for entry in offered for key in entry.programs}
        self._scheduler = Scheduler(request, offered, here=here)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        with self._claims:
            self._scheduler.__exit__(failure)
        if self._remote and not failure:  # only now, so that the caller's manifests go too
            self._remote.upload(self._compiled)

    @property
    def info(self) -> DeviceInfo:
        return self._scheduler.info

    @property
    def backend(self) -> Backend:
        """Only a device that is opened here has one."""
        assert self._scheduler.context
        return self._scheduler.context.backend

    @cached_property
    def trip(self) -> RoundTripEntry | None:
        """What a round trip has shown of the driver. Workers redo one that left a doubt."""
        trip = self._store.round_trip(self.info.identity)
        return trip if trip and (self._scheduler.context or trip.is_settled) else None

    @property
    def problem(self) -> str | None:
        """Why compiling ahead cannot help this device, if so. It is then not done."""
        trip = self.trip
        if trip and trip.keeps_code is False and not trip.binaries_help:
            return KEEPS_NOTHING
        return self.info.traits.problem

    @property
    def is_opening_cached(self) -> bool:
        return startup.is_stored(self._store, self.info, self._scheduler.offered)

    def with_conversions(self, shaders: Sequence[Shader]) -> tuple[Shader, ...]:
        """Add the programs for the host's textures, if the device is the host's."""
        if not isinstance(self.info.device, AdoptedDevice):
            return tuple(shaders)
        from shadercache.programs import conversions

        return tuple(dict.fromkeys((*shaders, *conversions(self.info.target))))

    def look_up(self, shaders: Sequence[Shader], known: Sequence[ProgramRef] = ()) -> list[Lookup]:
        """Say what the cache holds. `known` is what a manifest lists for these shaders."""
        keys, identity = dict(known), self.info.identity
        return [self._usable(look_up(self._store, identity, s, keys.get(s.name))) for s in shaders]

    def start(
        self, shaders: Sequence[Shader], known: Sequence[ProgramRef] = ()
    ) -> tuple[ProgramInfo, ...]:
        """Look the shaders up, start to compile those that are missing, and return at once."""
        # A device that was already open has only the shared files that it started with.
        self._shared = {key for entry in self._scheduler.offered for key in entry.programs}
        new = [shader for shader in dict.fromkeys(shaders) if shader not in self._lookups]
        lookups = self._fetch(self.look_up(new, known))
        misses = [(lookup.program, lookup.reason) for lookup in lookups if self._is_miss(lookup)]
        if misses and not self._may_compile:
            raise _refusal(misses)
        self._lookups |= {lookup.shader: lookup for lookup in lookups}
        if self._here or not self.problem:
            self._submit(lookups)
        return tuple(self._lookups[shader].program for shader in shaders)

    def finish(self, on_progress: Callable[[int, int], None] | None = None) -> list[LoadRecord]:
        """Get every program into the cache, and onto the device if that is here.

        `on_progress` is told how many programs are done, and how many there are.
        """
        records: dict[Shader, LoadRecord] = {}
        unjudged = []
        misses = [shader for shader, lookup in self._lookups.items() if self._is_miss(lookup)]
        try:
            with progress_bar(len(misses), wanted=self._request.progress) as advance:
                for done, builds in enumerate(self._results(), 1):
                    shader = builds[0].shader
                    if builds[0].hit is None and not builds[0].reused:
                        unjudged.append(builds)  # Only a round trip can tell, once all is quiet.
                    else:
                        records[shader] = self._record(builds)
                    self._claims.release(self._lookups[shader].program.key)
                    if shader in misses:
                        advance()
                    if on_progress:
                        on_progress(done, len(self._lookups))
            if unjudged:
                self._advance_round_trip()
                records |= {builds[0].shader: self._record(builds) for builds in unjudged}
        except CompileError:
            self._store_the_rest(records)  # for the programs that did compile
            raise
        self._store_the_rest(records)
        compiled = [(x.program, x.reason) for x in records.values() if x.origin == "compiled"]
        if compiled and not self._may_compile:
            raise _refusal(compiled)
        return [records[shader] for shader in self._lookups if shader in records]

    def interrupt(self) -> None:
        """Kill the workers. Any thread may call this."""
        self._claims.interrupt()
        self._scheduler.interrupt()

    def _advance_round_trip(self) -> None:
        """Learn what can be learnt now about a driver that gives no sign of a hit."""
        if context := self._scheduler.context:
            self.trip = round_trip.advance(self.trip, context)
        elif self.trip is None:
            self.trip = round_trip.in_workers(self.info.device)
        self._store.put_round_trip(self.trip)

    def _usable(self, lookup: Lookup) -> Lookup:
        return for_driver(lookup, self.info.traits, self.trip, self._shared)

    def _is_miss(self, lookup: Lookup) -> bool:
        context = self._scheduler.context
        return bool(lookup.reason) and not (context and lookup.shader in context.built)

    def _fetch(self, lookups: list[Lookup]) -> list[Lookup]:
        """Fill in the misses that the remote can supply."""
        wanted = [
            lookup.ref
            for lookup in lookups
            if self._is_miss(lookup)
            and (self.info.traits.restores_while_open or lookup.program.key in self._shared)
        ]
        if not (wanted and self._remote):
            return lookups
        found = self._remote.fetch_programs(self.info.identity, wanted)
        return [
            self._usable(Lookup(x.shader, x.program, found[x.ref], fetched=True))
            if x.ref in found
            else x
            for x in lookups
        ]

    def _submit(self, lookups: list[Lookup]) -> None:
        """Schedule the lookups, except for misses that another process is already compiling."""
        traits = self.info.traits
        share = traits.restores_while_open and not self.problem
        # With nowhere to keep a worker's files, the host's driver is best left to its own cache.
        share &= traits.captures_here or self._store.is_writable
        jobs = []
        for lookup in lookups:
            if share and self._is_miss(lookup):
                if not self._claims.take(lookup.program.key):
                    self._claimed_elsewhere.append(lookup)
                    continue
                if entry := self._store.program(self.info.identity.backend, lookup.ref):
                    self._claims.release(entry.key)
                    lookup = self._lookups[lookup.shader] = self._usable(
                        Lookup(lookup.shader, lookup.program, entry)
                    )
            jobs.append(lookup.job)
        self._scheduler.submit(jobs, share=share)

    def _results(self) -> Iterator[tuple[Build, ...]]:
        """A process waits only once it holds no claim, so no two can wait for each other."""
        yield from self._scheduler.results()
        while self._claimed_elsewhere:
            self._claims.pause()
            awaited, self._claimed_elsewhere = self._claimed_elsewhere, []
            self._submit(awaited)
            yield from self._scheduler.results()

    def _record(self, builds: tuple[Build, ...]) -> LoadRecord:
        """Judge a program's builds, and store what was compiled. That also heals a stale entry."""
        lookup = self._lookups[builds[0].shader]
        record = judge(lookup, builds, self.trip)
        is_new = record.origin == "compiled" or not lookup.entry
        if is_new and (entry := entry_for(record, builds, self.info.identity, self.trip)):
            self._store.put_program(entry)
            self._lookups[lookup.shader] = replace(lookup, entry=entry)
            self._compiled.append(entry)
        return record

    def _store_the_rest(self, records: Mapping[Shader, LoadRecord]) -> None:
        self._scheduler.stop_workers()
        entries = (self._lookups[shader].entry for shader in records)
        startup.store_after(self._store, self._scheduler, list(filter(None, entries)))
        # The cache may have been pruned, cleared or started afresh while this pass ran.
        for lookup in () if self.problem else self._lookups.values():
            if lookup.entry and not self._store.has_program(self.info.identity.backend, lookup.ref):
                self._store.put_program(lookup.entry)
        if (totals := totals_of(records.values())) != Totals():
            self._store.add_to_totals(totals)


def _refusal(misses: list[tuple[ProgramInfo, str | None]]) -> CacheMissError:
    lines = [f"  {program.name}: {reason}" for program, reason in misses]
    advice = "Run `shadercache precompile` on this model, with this device and cache folder."
    if any(reason == KEEPS_NOTHING for _, reason in misses):
        advice = 'Every start compiles on this device, so load with on_miss="compile".'
    return CacheMissError("\n".join(["the cache cannot supply these programs:", *lines, advice]))
