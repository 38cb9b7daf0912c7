"""A model's prepared graph: restored from the cache, or derived from its file and stored."""

from dataclasses import dataclass, replace

from shadercache.cache import Manifest, ProgramRef, Store
from shadercache.compiler import ProgramInfo
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.keys import maker_digest, model_key
from shadercache.device import Identity, Shader
from shadercache.errors import NEXT_STEP, UnsupportedModelError
from shadercache.graph import ModelSource
from shadercache.graph.onnx.schema import onnx_release
from shadercache.graph.reading import locate
from shadercache.graph.serialising import deserialise, serialise
from shadercache.planner import PreparedGraph, restore
from shadercache.runtime.content import Content, read, recognise


@dataclass(frozen=True)
class PreparedModel:
    """One model for one device. `programs` is what its manifest lists, if it has one yet."""

    name: str
    digest: str
    identity: Identity
    key: str
    graph: PreparedGraph
    shaders: tuple[Shader, ...]
    programs: tuple[ProgramRef, ...]
    stored: bool

    def packed(self) -> "PreparedModel":
        """Return it with its weights laid out, just as a later start will find them."""
        return self if self.stored else replace(self, graph=restore(self.graph.packed()))

    def store_graph(self, store: Store) -> None:
        if not self.stored:
            store.put_prepared(self.key, serialise(self.graph.packed()))

    def manifest(self, programs: tuple[ProgramInfo, ...]) -> Manifest:
        refs = tuple(ProgramRef(program.name, program.key) for program in programs)
        return Manifest(self.name, self.key, self.digest, self.identity, refs, code=maker_digest())


def prepare_model(store: Store, compiler: CompilePass, model: ModelSource) -> PreparedModel:
    """Restore or derive a model's graph, asking as late as possible for the opening device."""
    try:
        return _prepare_model(store, compiler, model)
    except UnsupportedModelError as error:
        name = repr(locate(model)[1])
        cause = str(error) if name in str(error) else f"in {name}, {error}"
        raise type(error)(cause + NEXT_STEP) from error


def _prepare_model(store: Store, compiler: CompilePass, model: ModelSource) -> PreparedModel:
    content = recognise(store, model) or read(store, model)
    manifests = _current_manifests(store, content.digest)
    # A model that has been prepared for just one device is nearly always wanted on it again.
    early = {key: _restore(store, key, content) for key in manifests if len(manifests) == 1}

    identity, target = compiler.info.identity, compiler.info.target
    key = model_key(content.digest, identity, target)
    prepared = early[key] if key in early else _restore(store, key, content)
    stored = prepared is not None
    if prepared is None:
        # The file may have changed since it was recognised, so its digest is taken afresh.
        content = content if content.graph else read(store, model)
        assert content.graph
        from shadercache.planner.preparing import prepare  # A warm start needs no passes.

        key, prepared = model_key(content.digest, identity, target), prepare(content.graph, target)
    shaders = compiler.with_conversions(prepared.shaders(target))
    programs = manifests[key].programs if key in manifests else ()
    return PreparedModel(
        content.name, content.digest, identity, key, prepared, shaders, programs, stored
    )


def _current_manifests(store: Store, digest: str) -> dict[str, Manifest]:
    """Return, by key, those that this version of the code derived."""
    return {
        manifest.key: manifest
        for manifest in store.manifests(digest)
        if manifest.code == maker_digest()
    }


def _restore(store: Store, key: str, content: Content) -> PreparedGraph | None:
    mapped = store.prepared(key)
    graph = deserialise(mapped) if mapped else None
    # The key cannot hold this: only preparing a model shows whether it depends on `onnx`.
    if graph is None or (graph.onnx_release and graph.onnx_release != onnx_release()):
        return None
    return restore(replace(graph, name=content.name))
