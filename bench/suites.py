"""The parts that a run may have: on a software driver, or on a GPU."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from bench.baseline import copy_baseline
from bench.harness import Harness
from bench.models import MODELS, RealModel
from bench.models.architectures import DECODER, DETECTOR, FULL_SIZE, MINIATURE, MINILM, NARROW_VIT
from bench.parts.arithmetic import arithmetic
from bench.parts.background import background
from bench.parts.catalogue import catalogue
from bench.parts.chat import chat
from bench.parts.commands import commands
from bench.parts.compiles import compiles
from bench.parts.frames import frames
from bench.parts.host import host, registers
from bench.parts.loading import loading, software_loading
from bench.parts.memory import memory
from bench.parts.products import LARGE, SWEEP, products
from bench.parts.speed import gpu_speed, growth, regression, speed
from bench.parts.weights import weights
from bench.results import Setup
from bench.schedule import Comparison

Suite = Mapping[str, Callable[[], Iterable[Comparison]]]
"""By the name of a part. Calling one installs the drivers that it needs."""

SOFTWARE_PARTS = (
    *("speed", "compiles", "arithmetic", "background", "commands", "catalogue", "growth"),
    *("chat", "weights", "memory", "load", "host", "registers", "regression", "frames"),
)
MODEL_PARTS = SOFTWARE_PARTS[:3]
HARDWARE_PARTS = ("load", "speed", "products")
SOFTWARE_MODELS = ("selfie", "resnet18", "minilm", "ocr-detection")

_SMALL_PRODUCT = (40, 256, 72)


def software_suite(
    harness: Harness, setup: Setup, chosen: Sequence[RealModel], sweep: RealModel
) -> Suite:
    models, backend = chosen or [MODELS[name] for name in SOFTWARE_MODELS], setup.default_backend
    counted = chosen or [MODELS["selfie"], MINILM, NARROW_VIT, DETECTOR, DECODER]
    baseline = cache(lambda: harness.on_checkout(copy_baseline(setup.baseline, harness.folder())))
    return {
        "speed": lambda: speed(harness, models, backend),
        "compiles": lambda: compiles(harness, models),
        "arithmetic": lambda: arithmetic(harness, models),
        "background": lambda: background(harness, models),
        "commands": lambda: commands(harness),
        "catalogue": lambda: catalogue(harness),
        "growth": lambda: growth(harness, backend),
        "chat": lambda: chat(harness),
        "weights": lambda: weights(harness, baseline()),
        "memory": lambda: memory(harness, sweep),
        "load": lambda: software_loading(harness, models[0]),
        "host": lambda: host(harness, baseline(), counted),
        "registers": lambda: registers(harness),
        "frames": lambda: frames(harness),
        "regression": lambda: regression(harness, baseline(), models, backend),
    }


def hardware_suite(
    harness: Harness, setup: Setup, chosen: Sequence[RealModel], peers: Sequence[str]
) -> Suite:
    """A rehearsal runs the same parts at small sizes."""
    is_small, backends = setup.kind == "rehearsal", list(setup.devices)
    models = chosen or (MINIATURE if is_small else FULL_SIZE)
    large, sweep = ([_SMALL_PRODUCT], [_SMALL_PRODUCT]) if is_small else ([LARGE], SWEEP)
    return {
        "load": lambda: loading(harness, models[0], backends),
        "speed": lambda: gpu_speed(harness, models, [*backends, *peers]),
        "products": lambda: products(harness, "products", large, backends),
        "tiles": lambda: products(harness, "tiles", sweep, backends),
    }
