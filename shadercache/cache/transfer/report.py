"""The report of an export, an import, a push or a pull."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from shadercache.cache.entries import Manifest, PortableEntry, ProgramEntry
from shadercache.cache.transfer.signatures import Signer
from shadercache.device import Identity


@dataclass(frozen=True)
class ShippedDevice:
    """`matches` says whether this machine has the device, and is None if that was not asked."""

    identity: Identity
    models: tuple[str, ...]
    programs: int
    matches: bool | None = None


@dataclass(frozen=True)
class Shipment:
    """`new` of the `programs` were not yet at the destination. `weights` counts models.

    It is `signed` if a key made or checked its signatures. Only `pull` goes on past entries
    that it has `refused`.
    """

    location: str
    devices: tuple[ShippedDevice, ...]
    programs: int
    new: int
    weights: int
    signed: bool
    refused: tuple[str, ...]


def describe(
    location: str,
    entries: Sequence[PortableEntry],
    news: Sequence[PortableEntry],
    signer: Signer,
    *,
    weights: int = 0,
    refused: Sequence[str] = (),
) -> Shipment:
    programs = [entry.identity for entry in entries if isinstance(entry, ProgramEntry)]
    models = {(entry.identity, entry.name) for entry in entries if isinstance(entry, Manifest)}
    devices = tuple(
        ShippedDevice(
            identity,
            tuple(sorted(name for owner, name in models if owner == identity)),
            programs.count(identity),
        )
        for identity in sorted({*programs, *(owner for owner, _ in models)}, key=astuple)
    )
    new = sum(isinstance(entry, ProgramEntry) for entry in news)
    return Shipment(
        location, devices, len(programs), new, weights, bool(signer.key), tuple(refused)
    )
