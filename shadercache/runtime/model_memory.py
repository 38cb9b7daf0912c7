"""One model's buffers on the device: its weights, those that its plans share, and its outputs'."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from shadercache.backends import Backend, Buffer
from shadercache.errors import UnsupportedModelError
from shadercache.graph.model import Array, DType
from shadercache.planner.buffers import with_room
from shadercache.planner.elements import for_device
from shadercache.planner.tape import Place
from shadercache.runtime.device_array import DeviceArray, adopt, bytes_for

_MOST_SPARES = 2


class ModelMemory:
    """All plans use one set of buffers, each of which grows to the largest need."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.weights: dict[Place, Buffer] = {}
        self._shared: dict[Place, Buffer] = {}
        self.contents: dict[Buffer, Array] = {}
        """The literal that a buffer is known to hold."""
        self._pools: defaultdict[str, _OutputPool] = defaultdict(lambda: _OutputPool(backend))

    def upload_weight(self, name: str, array: Array) -> None:
        nbytes, limit = bytes_for(array.shape), self._backend.limits.binding_bytes
        if nbytes > limit:
            raise UnsupportedModelError(
                f"the weight {name!r} takes {nbytes / 2**20:,.1f} MiB, and this device's limit for "
                f"one binding is {limit / 2**20:,.0f} MiB"
            )
        try:
            words = for_device(array)
        except OverflowError as error:
            raise UnsupportedModelError(f"in the constant {name!r}, {error}") from error
        buffer = self.weights[name] = self._backend.allocate(nbytes)
        if array.size:
            self._backend.write(buffer, words)

    def provide(self, sizes: Mapping[Place, int]) -> dict[Place, Buffer]:
        """Return all the shared buffers, after replacing any that is smaller than `sizes` asks."""
        backend, shared = self._backend, self._shared
        for place, nbytes in sizes.items():
            if place not in shared:
                shared[place] = backend.allocate(nbytes)
            elif shared[place].nbytes < nbytes:
                self.contents.pop(shared[place], None)
                backend.release(shared.pop(place))
                shared[place] = _allocate_with_room(backend, nbytes)
        return shared

    def new_output(self, name: str, dtype: DType, shape: tuple[int, ...]) -> DeviceArray:
        """Return an array that no other shows. Its contents are undefined."""
        pool = self._pools[name]
        return adopt(self._backend, pool.take(bytes_for(shape)), pool.give_back, dtype, shape)

    def release_shared(self) -> None:
        self.contents.clear()
        while self._shared:
            self._backend.release(self._shared.popitem()[1])

    def close(self) -> None:
        self.release_shared()
        while self.weights:
            self._backend.release(self.weights.popitem()[1])
        while self._pools:
            self._pools.popitem()[1].close()


class _OutputPool:
    """Takes back the buffers of one output's dropped arrays, for later runs to fill again.

    So a cache that is fed back moves between two buffers, whose bind groups are made only once.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._spares: list[Buffer] = []
        self._most_spares = _MOST_SPARES
        self._last_bytes = 0

    def take(self, nbytes: int) -> Buffer:
        is_growing, self._last_bytes = 0 < self._last_bytes < nbytes, nbytes
        while spare := self._pop():
            if nbytes <= spare.nbytes <= with_room(nbytes):
                return spare
            self._backend.release(spare)
        if is_growing:
            return _allocate_with_room(self._backend, nbytes)
        return self._backend.allocate(nbytes)

    def give_back(self, buffer: Buffer) -> None:
        """The garbage collector may call this on any thread, at any moment."""
        self._spares.append(buffer)
        self._trim()

    def close(self) -> None:
        self._most_spares = 0
        self._trim()

    def _trim(self) -> None:
        while len(self._spares) > self._most_spares and (spare := self._pop()):
            self._backend.release(spare)

    def _pop(self) -> Buffer | None:
        with suppress(IndexError):
            return self._spares.pop()
        return None


def _allocate_with_room(backend: Backend, nbytes: int) -> Buffer:
    return backend.allocate(max(nbytes, min(with_room(nbytes), backend.limits.binding_bytes & -16)))
