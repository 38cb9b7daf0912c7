"""Whether this machine has the device that an entry was made for.

Only an open device tells its identity, so a worker opens it. That is slow beside listing a cache,
so the answer is kept for as long as the drivers are set up in the same way.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from shadercache.backends.identity import current_form, without_kernel
from shadercache.backends.machine import identity_setup
from shadercache.cache import ProbeEntry, Store
from shadercache.cache.folder import locate
from shadercache.compiler.keys import probe_key
from shadercache.device import Identity
from shadercache.errors import DeviceError

_BACKENDS = ("wgpu", "moderngl")


def probe_devices(folder: Path, identities: Iterable[Identity]) -> dict[Identity, bool | None]:
    """Say whether each device is here. None stands for one of a backend that this release lacks."""
    setup, ask = identity_setup(), cache(_identity_here)
    verdicts: dict[Identity, bool | None] = dict.fromkeys(identities)
    with Store(folder, writable=False) as store:
        for identity in (each for each in verdicts if each.backend in _BACKENDS):
            key = probe_key(setup, identity)
            if not (entry := store.probe(key)):
                entry = ProbeEntry(ask(identity.backend, identity.device))
                if setup and locate(folder).own.is_trusted():
                    with Store(folder) as writable:
                        writable.put_probe(key, entry)
            verdicts[identity] = entry.identity == current_form(identity)
    return verdicts


def foreign_test() -> Callable[[Identity], bool]:
    """Return a test for entries made on another device. It opens the drivers again.

    With no driver at all it raises, since everything would be foreign.
    """
    _identify("auto", None)
    ask = cache(_identity_here)
    return lambda other: (
        other.backend in _BACKENDS and ask(other.backend, other.device) != current_form(other)
    )


def _identity_here(backend: str, name: str) -> Identity | None:
    with suppress(DeviceError):
        return _identify(backend, without_kernel(name))
    return None


def _identify(backend: str, name: str | None) -> Identity:
    from shadercache.compiler.scheduler import probe  # `ls` mostly does without.

    return probe(backend, name).identity
