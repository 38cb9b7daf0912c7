"""wgpu's timestamp queries. Only a profile imports this."""

from ctypes import POINTER, byref, c_float, c_uint32, c_uint64, c_void_p, pointer

from shadercache.backends.wgpu import functions as wgpu
from shadercache.backends.wgpu.structs import CHAINED, LABELLED, struct

BufferUsage_QueryResolve = 0x200
QueryType_Timestamp = 2

QuerySetDescriptor = struct("QuerySetDescriptor", **LABELLED, type=c_uint32, count=c_uint32)
PassTimestampWrites = struct(
    "PassTimestampWrites",
    **CHAINED,
    querySet=c_void_p,
    beginningOfPassWriteIndex=c_uint32,
    endOfPassWriteIndex=c_uint32,
)
ComputePassDescriptor = struct(
    "ComputePassDescriptor", **LABELLED, timestampWrites=POINTER(PassTimestampWrites)
)

_P = c_void_p
_create_query_set = wgpu.creator("QuerySet")
_nanoseconds_per_tick = wgpu.load("QueueGetTimestampPeriod", c_float, _P)
_resolve = wgpu.load("CommandEncoderResolveQuerySet", None, _P, _P, *[c_uint32] * 2, _P, c_uint64)


class Timer:
    """Stamps the start and the end of one pass, as two 64-bit counts of ticks."""

    NBYTES = 16
    USAGE = BufferUsage_QueryResolve | wgpu.BufferUsage_CopySrc

    def __init__(self, gpu: int, queue: int, stamps: c_void_p) -> None:
        self.stamps = stamps
        descriptor = QuerySetDescriptor(type=QueryType_Timestamp, count=2)
        self._queries = _create_query_set(gpu, byref(descriptor))
        self._seconds_per_tick: float = 1e-9 * _nanoseconds_per_tick(queue)
        writes = PassTimestampWrites(querySet=self._queries, endOfPassWriteIndex=1)
        self.pass_descriptor = byref(ComputePassDescriptor(timestampWrites=pointer(writes)))

    def resolve(self, encoder: c_void_p) -> None:
        """After the pass, move its stamps into their buffer."""
        _resolve(encoder, self._queries, 0, 2, self.stamps, 0)

    def seconds(self, stamps: bytearray) -> float:
        start, end = memoryview(stamps).cast("Q")
        return (end - start) * self._seconds_per_tick
