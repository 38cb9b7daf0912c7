"""A user's own shader, on its way through the same compile pass and cache as a model's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Literal

from shadercache import programs
from shadercache.cache import CacheDir, Manifest, ProgramRef, Store, resolve_folder
from shadercache.compiler import ProgramInfo
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.keys import digest_of, model_key
from shadercache.compiler.records import stats_of
from shadercache.device import BackendChoice, DeviceChoice
from shadercache.errors import CompileError
from shadercache.programs.custom import declare
from shadercache.runtime.loading import allows_compiling
from shadercache.runtime.settings import mention_problem, mention_software, resolve_request

if TYPE_CHECKING:
    from shadercache.runtime.loaded_kernel import LoadedKernel


@dataclass(frozen=True, eq=False)
class Kernel:
    """A compute shader in WGSL. Declaring one opens no device.

    Attributes:
        source: Defines `fn run(i: i32)`, which is called once for each thread, or
            `fn run(group: i32, lane: i32)`, which is called for every lane of every workgroup.
        writes, reads: The element type of each array, such as "f32" or "vec4<f32>". For an array
            `x`, the source also has `params.x_shape`, `x_strides`, `x_rank` and `x_size`.
        scalars: The type of each value that a call gives, and the source finds in `params`.
        constants: Values that are compiled in. Other values make another program.
        workgroup_size: The number of lanes, which the source has as `LANES`.
        name: What reports, errors and the cache call it.
    """

    source: str = field(repr=False)
    _: KW_ONLY
    writes: Mapping[str, str]
    reads: Mapping[str, str] = field(default_factory=dict)
    scalars: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, bool | int | float] = field(default_factory=dict)
    workgroup_size: int = 64
    name: str = "kernel"
    _program: programs.Program = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for part in ("writes", "reads", "scalars", "constants"):
            if not isinstance(given := getattr(self, part), Mapping):
                raise TypeError(f"{part} must be a dict by name, not {given!r}")
            object.__setattr__(self, part, dict(given))
        declared = declare(
            self.name,
            self.source,
            self.reads,
            self.writes,
            self.scalars,
            self.constants,
            self.workgroup_size,
        )
        object.__setattr__(self, "_program", declared[()])

    def load(
        self,
        *,
        backend: BackendChoice | None = None,
        device: DeviceChoice = None,
        cache_dir: CacheDir = None,
        workers: int | None = None,
        progress: bool = True,
        on_miss: Literal["compile", "error"] = "compile",
    ) -> LoadedKernel:
        """Return the kernel as machine code, ready to call at any shape with no compiling.

        The arguments are those of `shadercache.load`.
        """
        may_compile = allows_compiling(on_miss)
        request = resolve_request(backend, device, workers, progress)
        with (
            Store(resolve_folder(cache_dir), optional=True) as store,
            CompilePass(store, request, here=True, may_compile=may_compile) as compiler,
        ):
            # Imported late, so that the device opens meanwhile.
            from shadercache.runtime.loaded_kernel import LoadedKernel

            mention_software(request, compiler.info.device)
            mention_problem(compiler.info.device, compiler.problem)
            infos, manifest = start_kernel(compiler, self)
            stats = stats_of(compiler.finish())
            store.put_manifest(manifest)
            return LoadedKernel(self, self._program, compiler.backend, infos, stats)


def start_kernel(compiler: CompilePass, kernel: Kernel) -> tuple[tuple[ProgramInfo, ...], Manifest]:
    """Start on a kernel. With its manifest, the cache lists, prunes and exports it as a model."""
    identity, target = compiler.info.identity, compiler.info.target
    shader = programs.shader_of(kernel._program, target)
    try:
        infos = compiler.start(compiler.with_conversions([shader]))
    except CompileError as error:
        raise CompileError(f"kernel {kernel.name!r}, {error}") from None
    digest = digest_of(shader.wgsl)
    key, refs = model_key(digest, identity, target), tuple(ProgramRef(x.name, x.key) for x in infos)
    return infos, Manifest(kernel.name, key, digest, identity, refs, kind="kernel")
