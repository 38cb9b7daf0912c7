"""Looking a program up in the cache, and saying why it is not there."""

import re
from dataclasses import asdict, dataclass, replace

from shadercache.backends import source_for
from shadercache.cache import ProgramEntry, ProgramRef, Store
from shadercache.compiler.capture import Job
from shadercache.compiler.keys import program_key
from shadercache.compiler.records import ProgramInfo
from shadercache.device import Identity, Shader

_CAUSES = ("driver", "settings", "processor", "backend_version")
_MESA_VERSION = re.compile(r"Mesa (\S+)")

STALE = "the driver did not accept the cached machine code"
_OUT_OF_REACH = (
    "the driver does not use shadercache's folder, as when the application has started it first"
)


@dataclass(frozen=True)
class Lookup:
    """It has either an `entry` or the `reason` that there is none."""

    shader: Shader
    program: ProgramInfo
    entry: ProgramEntry | None
    reason: str | None

    @property
    def ref(self) -> ProgramRef:
        return ProgramRef(self.program.name, self.program.key)

    @property
    def job(self) -> Job:
        if self.entry:
            return Job(self.shader, self.entry.files)
        return Job(self.shader, None, self.program.source)


def look_up(store: Store, identity: Identity, shader: Shader, key: str | None = None) -> Lookup:
    """The `key` from a manifest spares rewriting the shader for the backend only to hash it."""
    if key and (entry := store.program(identity.backend, ProgramRef(shader.name, key))):
        return Lookup(shader, ProgramInfo(shader.name, key, entry.source), entry, None)
    source = source_for(identity.backend, shader)
    program = ProgramInfo(shader.name, program_key(source, identity), source)
    ref = ProgramRef(program.name, program.key)
    entry = store.program(identity.backend, ref)
    reason = None if entry else _explain_miss(store, identity, ref)
    return Lookup(shader, program, entry, reason)


def out_of_reach(lookup: Lookup) -> Lookup:
    """For a device that cannot restore what was found."""
    return replace(lookup, entry=None, reason=_OUT_OF_REACH)


def _explain_miss(store: Store, identity: Identity, ref: ProgramRef) -> str:
    if store.is_damaged(identity.backend, ref):
        return "the cached entry is damaged"
    others = [entry.identity for entry in store.programs(ref.name)]
    if not others:
        return store.read_problem() or "not in the cache"
    nearest = min(others, key=lambda o: (o.backend != identity.backend, len(_changes(o, identity))))
    return "; ".join(_changes(nearest, identity)) or "the shader's text changed"


def _changes(old: Identity, new: Identity) -> list[str]:
    """The first stands for the miss in the statistics."""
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


def kind_of(reason: str) -> str:
    """A reason without its particulars, as the statistics count it."""
    return re.split("[:,]", reason)[0]
