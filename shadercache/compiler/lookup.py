"""Looking a program up in the cache, and saying why it is not there."""

import re
from collections.abc import Container
from dataclasses import asdict, dataclass, replace

from shadercache.backends import source_for
from shadercache.backends.driver_cache import Job, Traits
from shadercache.backends.identity import current_form
from shadercache.cache import ProgramEntry, ProgramRef, RoundTripEntry, Store
from shadercache.compiler.keys import program_key
from shadercache.compiler.records import ProgramInfo
from shadercache.device import Identity, Shader

_CAUSES = ("driver", "settings", "processor", "backend_version")
_MESA_VERSION = re.compile(r"Mesa (\S+)")

STALE = "the driver did not accept the cached machine code"
KEEPS_NOTHING = "the driver keeps no machine code from one process to the next"
UNPROVEN = "the driver has not yet been seen to keep machine code"
_FILES_GONE = "the driver did not start with the files that held it"


@dataclass(frozen=True)
class Lookup:
    """It is a miss if it has a `reason`. Even then, an `entry` may shorten the compile."""

    shader: Shader
    program: ProgramInfo
    entry: ProgramEntry | None
    reason: str | None = None
    fetched: bool = False

    @property
    def ref(self) -> ProgramRef:
        return ProgramRef(self.program.name, self.program.key)

    @property
    def job(self) -> Job:
        job = Job(self.shader, self.program.key, self.program.source)
        if self.entry:
            return replace(job, files=self.entry.files, compile_seconds=self.entry.compile_seconds)
        return job


def look_up(store: Store, identity: Identity, shader: Shader, key: str | None = None) -> Lookup:
    """Find a shader's entry. The `key` from a manifest spares rewriting it only to hash it."""
    if key and (entry := store.program(identity.backend, ProgramRef(shader.name, key))):
        return Lookup(shader, ProgramInfo(shader.name, key, entry.source), entry)
    source = source_for(identity.backend, shader)
    key = program_key(source, identity)
    program, ref = ProgramInfo(shader.name, key, source), ProgramRef(shader.name, key)
    if entry := store.program(identity.backend, ref):
        return Lookup(shader, program, entry)
    if store.is_damaged(identity.backend, ref):
        return Lookup(shader, program, None, "the cached entry is damaged")
    namesakes = store.programs(shader.name)
    for old in namesakes:
        if old.source == source and current_form(old.identity) == identity:
            return Lookup(shader, program, replace(old, key=key, identity=identity))
    return Lookup(shader, program, None, _explain_miss(store, identity, namesakes))


def for_driver(
    lookup: Lookup, traits: Traits, trip: RoundTripEntry | None, shared: Container[str]
) -> Lookup:
    """Reduce a lookup to what the driver can use. `shared` has the keys in its shared files."""
    entry = lookup.entry
    if traits.problem:
        return replace(lookup, entry=None, reason=traits.problem)
    if entry and entry.primed and not traits.captures_here:  # A worker can now capture it.
        return replace(lookup, entry=None, reason=_FILES_GONE)
    if entry and entry.key in shared:
        return replace(lookup, entry=replace(entry, primed=False))
    if entry and not entry.primed:
        return lookup if entry.files else replace(lookup, entry=None, reason=_FILES_GONE)
    binaries_help = trip is not None and trip.binaries_help
    if trip and trip.keeps_code is False:
        return replace(lookup, entry=entry if binaries_help else None, reason=KEEPS_NOTHING)
    return (
        replace(lookup, entry=replace(entry, files={})) if entry and not binaries_help else lookup
    )


def _explain_miss(store: Store, identity: Identity, namesakes: list[ProgramEntry]) -> str:
    others = [current_form(entry.identity) for entry in namesakes]
    if not others:
        return store.read_problem() or "not in the cache"
    nearest = min(others, key=lambda o: (o.backend != identity.backend, len(_changes(o, identity))))
    return "; ".join(_changes(nearest, identity)) or "the shader's text changed"


def _changes(old: Identity, new: Identity) -> list[str]:
    """Name the parts that differ. The first stands for the miss in the statistics."""
    if old.backend != new.backend:  # all else differs too, and saying so adds nothing
        return [f"backend changed: {old.backend} -> {new.backend}"]
    before, after = asdict(old), asdict(new)
    # Mesa adds its compiler's version and its vector width to a device's name, in brackets.
    same_gpu = old.device.partition(" (")[0] == new.device.partition(" (")[0]
    causes = [part for part in _CAUSES if before[part] != after[part]]
    device = ["device"] if old.device != new.device and not (same_gpu and causes) else []
    return [
        f"{part.replace('_', ' ')} changed: {_transition(before[part], after[part])}"
        for part in (*device, *causes)
    ]


def _transition(old: str, new: str) -> str:
    was, now = _MESA_VERSION.search(old), _MESA_VERSION.search(new)
    if was and now and was[1] != now[1]:
        return f"Mesa {was[1]} -> {now[1]}"
    return f"{old or 'none'} -> {new or 'none'}"


def cause_of(reason: str) -> str:
    """Return a reason without its particulars, as the statistics count it."""
    return re.split("[:,]", reason)[0]
