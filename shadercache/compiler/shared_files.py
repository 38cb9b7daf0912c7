"""Capture for a driver whose programs share their files, as NVIDIA's do.

The files are the device's opening entry, so they are in place before the driver starts. Two
workers' files could not be merged, so one worker at a time extends them.
"""

from collections.abc import Callable, Iterator, Sequence

from shadercache.backends import DriverFiles, nvidia
from shadercache.cache import StartupEntry, Store
from shadercache.compiler.capture import Build, Job
from shadercache.compiler.claims import Claims
from shadercache.compiler.keys import device_key
from shadercache.compiler.pool import Pool
from shadercache.device import Identity
from shadercache.errors import CompileError
from shadercache.system.scratch import Scratch

Result = tuple[Job, Build, Identity]


def build_together(
    store: Store, identity: Identity, jobs: Sequence[Job], start: Callable[[dict[str, str]], Pool]
) -> Iterator[Result]:
    """Like `Pool.results`. `start` makes a pool of one worker, with these variables set."""
    key, failures = device_key(identity), []
    with Claims(store) as claims:
        while not claims.take(key):
            claims.pause()
        stored = (entry for entry in store.startups(identity.backend) if entry.key == key)
        known = next((entry.files for entry in stored), {})
        while True:
            results, files, failure = _attempt(known, jobs, start)
            if failure is None:
                break
            # A worker that died may have taken the others' code with it.
            failures.append(str(failure))
            jobs = [job for job, *_ in results]
        if files and all(builder == identity for *_, builder in results):
            store.put_startup(StartupEntry(key, identity, files))
    yield from results
    if failures:
        raise CompileError("\n".join(failures))


def _attempt(
    known: DriverFiles, jobs: Sequence[Job], start: Callable[[dict[str, str]], Pool]
) -> tuple[list[Result], DriverFiles, CompileError | None]:
    results: list[Result] = []
    if not jobs:
        return results, known, None
    with Scratch("nvidia") as scratch:
        nvidia.restore(scratch.path, known)
        pool = start(nvidia.variables(scratch.path))
        try:
            pool.submit(jobs)
            for result in pool.results():
                results.append(result)  # noqa: PERF402 - those before a failure are wanted
        except CompileError as error:
            return results, known, error
        except BaseException:
            pool.abort()
            raise
        finally:
            pool.close()  # The driver may finish writing only as its process exits.
        return results, nvidia.collect(scratch.path), None
