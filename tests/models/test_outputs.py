"""The real models, on both backends, against ONNX Runtime."""

import pytest

import shadercache as sc
from bench.models import MODELS
from shadercache.backends import open_backend
from tests.backends.fresh_process import fresh
from tests.models.answers import assert_right

pytestmark = pytest.mark.slow

# In this order, each model's buffers both grow and serve a smaller shape.
SHAPES = {
    "selfie": [(1, 3, 256, 256)],
    "selfie-landscape": [(1, 3, 144, 256)],
    "resnet18": [(1, 3, 224, 224), (3, 3, 224, 224), (2, 3, 97, 131), (17, 3, 32, 32)],
    "minilm": [(1, 8), (1, 1), (1, 17), (1, 512), (3, 17), (2, 128), (9, 10)],
    "ocr-detection": [(1, 3, 320, 320), (1, 3, 32, 32), (2, 3, 96, 416), (3, 3, 160, 64)],
    "ocr-recognition": [(1, 3, 48, 320), (1, 3, 48, 17), (3, 3, 48, 101), (1, 3, 48, 777)],
    # The small pictures leave it unsure, so that its softmax does not round errors away.
    "ocr-orientation": [(1, 3, 48, 192), (6, 3, 48, 192), (1, 3, 33, 48), (5, 3, 33, 65)],
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_right_at_every_shape_and_on_returning_to_the_first(name, load):
    with load(MODELS[name].fetch()) as model:
        for shape in [*SHAPES[name], SHAPES[name][0]]:
            assert_right(model, name, shape)


def test_a_whole_page_pools_more_elements_than_a_driver_will_loop_over(load):
    height, width = 1216, 896
    assert (height // 4) * (width // 4) > 65_535  # its largest pooling is at a quarter scale
    with load(MODELS["ocr-detection"].fetch()) as model:
        assert_right(model, "ocr-detection", (1, 3, height, width))


def test_an_input_past_the_binding_limit_is_refused_and_the_model_carries_on(backend, load):
    limit = open_backend(backend).limits.binding_bytes
    first_activation = 64 * 112 * 112 * 4
    too_many = MODELS["resnet18"].inputs((limit // first_activation + 1, 3, 224, 224))
    with load(MODELS["resnet18"].fetch()) as model:
        assert_right(model, "resnet18", (17, 3, 32, 32))
        with pytest.raises(sc.InputError, match=f"limit .* {limit // 2**20:,} MiB"):
            model.run(too_many)
        assert_right(model, "resnet18", (17, 3, 32, 32))
        assert_right(model, "resnet18", (2, 3, 97, 131))


@pytest.mark.parametrize(("name", "most"), [("selfie", 10), ("resnet18", 8), ("minilm", 12)])
def test_a_model_needs_few_programs(name, most, load):
    with load(MODELS[name].fetch()) as model:
        assert 0 < len(model.programs) <= most


def _interleave(backend, cache_dir, first, second):
    def load(name):
        return sc.load(MODELS[name].fetch(), backend=backend, cache_dir=cache_dir)

    earlier = load(first)
    assert_right(earlier, first, SHAPES[first][0])
    later = load(second)
    assert_right(later, second, SHAPES[second][0])
    assert_right(earlier, first, SHAPES[first][-1])
    earlier.close()
    assert_right(later, second, SHAPES[second][-1])
    return later.stats.from_memory


@pytest.mark.parametrize("order", [("selfie", "ocr-orientation"), ("ocr-orientation", "selfie")])
def test_two_models_share_a_process_and_its_programs_in_either_order(order, backend, cache_dir):
    assert fresh(_interleave, backend, cache_dir, *order) > 0
