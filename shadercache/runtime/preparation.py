"""A model's prepared graph: restored from the cache, or derived from its file and stored."""

from dataclasses import dataclass, replace

from shadercache.cache import Manifest, ProgramRef, Store
from shadercache.compiler import ProgramInfo
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.keys import model_key
from shadercache.device import Identity, Shader, class_of
from shadercache.graph import ModelSource
from shadercache.graph.serialising import deserialise, serialise
from shadercache.planner import PreparedGraph, prepare, restore
from shadercache.runtime.content import Content, read, recognise


@dataclass(frozen=True)
class Preparation:
    """One model for one device. `programs` is what its manifest lists, if it has one yet."""

    name: str
    digest: str
    identity: Identity
    key: str
    prepared: PreparedGraph
    shaders: tuple[Shader, ...]
    programs: tuple[ProgramRef, ...]
    stored: bool

    def packed(self) -> "Preparation":
        """With its weights laid out, just as a later start will find them."""
        return self if self.stored else replace(self, prepared=restore(self.prepared.packed()))

    def store_graph(self, store: Store) -> None:
        if not self.stored:
            store.put_prepared(self.key, serialise(self.prepared.packed()))

    def manifest(self, programs: tuple[ProgramInfo, ...]) -> Manifest:
        refs = tuple(ProgramRef(program.name, program.key) for program in programs)
        return Manifest(self.name, self.key, self.digest, self.identity, refs)


def obtain(store: Store, compiler: CompilePass, model: ModelSource) -> Preparation:
    """A new model is read while the device is still opening."""
    content = recognise(store, model) or read(store, model)
    identity, device_class = compiler.identity, class_of(compiler.device)
    prepared = _restore(store, model_key(content.digest, identity, device_class), content)
    stored = prepared is not None
    if prepared is None:
        # The file may have changed since it was recognised, so its digest is taken afresh.
        content = content if content.graph else read(store, model)
        assert content.graph
        prepared = prepare(content.graph)
    key = model_key(content.digest, identity, device_class)
    manifest = store.manifest(key)
    return Preparation(
        content.name,
        content.digest,
        identity,
        key,
        prepared,
        prepared.shaders(device_class),
        manifest.programs if manifest else (),
        stored,
    )


def _restore(store: Store, key: str, content: Content) -> PreparedGraph | None:
    mapped = store.prepared(key)
    graph = deserialise(mapped) if mapped else None
    return restore(replace(graph, name=content.name)) if graph else None
