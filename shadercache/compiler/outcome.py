"""Judging a build: whether it was a hit, and what the cache should hold because of it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from shadercache.backends.driver_cache import Build
from shadercache.cache import ProgramEntry, RoundTripEntry, Totals
from shadercache.compiler.lookup import KEEPS_NOTHING, STALE, UNPROVEN, Lookup, cause_of
from shadercache.compiler.records import LoadRecord
from shadercache.device import Identity


def judge(lookup: Lookup, builds: Sequence[Build], trip: RoundTripEntry | None) -> LoadRecord:
    """Say how a program arrived. The first build decides, since a second only restores it here."""
    build, program, entry = builds[0], lookup.program, lookup.entry
    if build.reused:
        return LoadRecord(program, "memory", build.primed, build.seconds)
    timings = tuple(replace(each, files=None) for each in builds)
    doubt = why_not_primed(lookup, trip) if build.hit is None else STALE
    if (reason := lookup.reason or (None if build.hit else doubt)) or entry is None:
        return LoadRecord(program, "compiled", build.primed, build.seconds, reason, timings)
    hit = LoadRecord(program, "disk", entry.primed, entry.compile_seconds, None, timings)
    return replace(hit, origin="remote") if lookup.fetched else hit


def entry_for(
    record: LoadRecord, builds: Sequence[Build], identity: Identity, trip: RoundTripEntry | None
) -> ProgramEntry | None:
    """Return the entry that would spare a later start these builds, if one would."""
    # If this device did not accept a worker's files, its own are the ones to keep.
    build = builds[0] if builds[-1].hit or builds[-1].files is None else builds[-1]
    files, program = build.files, record.program
    if build.hit is None and trip and not (trip.is_pending or trip.binaries_help):
        files = {} if trip.keeps_code else None
    if files is None:
        return None
    seconds = record.compile_seconds
    return ProgramEntry(
        program.name, program.key, program.source, identity, seconds, build.primed, files
    )


def totals_of(records: Collection[LoadRecord]) -> Totals:
    misses = [record for record in records if record.origin == "compiled"]
    hits = [record for record in records if record.origin in ("disk", "remote")]
    return Totals(
        hits=len(hits),
        misses=len(misses),
        compile_seconds=sum(miss.seconds for miss in misses),
        saved_seconds=sum(max(0, hit.compile_seconds - hit.seconds) for hit in hits),
        reasons=dict(Counter(cause_of(miss.reason or STALE) for miss in misses)),
    )


def why_not_primed(lookup: Lookup, trip: RoundTripEntry | None) -> str | None:
    """Return why a primed entry does not count as a hit, if it does not."""
    if trip is None or trip.is_pending:
        return UNPROVEN
    if not trip.keeps_code:
        return KEEPS_NOTHING
    return "its binary was not in use" if trip.binaries_help and not lookup.job.files else None
