"""Damages the files that the tests build."""

import copy
from functools import cache

import numpy as np

from tests.tflite.cases import CASES, built
from tests.tflite.files import Network, floats, options, pack
from tests.tflite.quantising import quantise
from tests.tflite.sparsifying import sparse_constant

_AWKWARD = (0, 1, 2, 3, 4, 5, 9, 17, 127, -1, -2, -5, 255, 4096, 65536, 2**30, 2**31 - 1, -(2**31))


@cache
def originals():
    networks = []
    for name in CASES:
        built(name, n := Network())
        networks.append(n)
    for name, dtype in (("convolutions", "int8"), ("fully_connected", "uint8")):
        built(name, n := Network())
        quantise(n, dtype)
        networks += [n] * 5
    n = Network()
    weights = n("DENSIFY", sparse_constant(n, floats(4, 8).clip(0), range(3), {1}, [(1, 2)]))
    n.finish(n("FULLY_CONNECTED", n.input(floats(2, 8)), weights, None, options("FullyConnected")))
    return [n.model for n in networks + [n] * 15]


def with_bytes_changed(random):
    content = bytearray(pack(random.choice(originals())))
    for _ in range(random.randint(1, 4)):
        place = random.randrange(len(content) - 4)
        if random.random() < 0.5:
            content[place] = random.randrange(256)
        else:
            word = random.choice(_AWKWARD).to_bytes(4, "little", signed=True)
            content[place & ~3 : (place & ~3) + 4] = word
    return bytes(content)


def with_fields_changed(random):
    """The flatbuffer stays whole, so this reaches further into the reader."""
    model = copy.deepcopy(random.choice(originals()))
    for _ in range(random.randint(1, 3)):
        owner, field = random.choice(list(_fields(model)))
        setattr(owner, field, _changed(getattr(owner, field), random))
    try:
        return pack(model)
    except (TypeError, OverflowError):  # The field's type cannot hold the value.
        return with_fields_changed(random)


def _fields(table):
    for field, value in vars(table).items():
        if value is not None:
            yield table, field
        for item in value if isinstance(value, list) else [value]:
            if hasattr(item, "Pack"):
                yield from _fields(item)


def _changed(value, random):
    if isinstance(value, np.ndarray):  # a buffer, perhaps of axes or a shape
        words = value[: value.size & ~3].view(np.int32).copy()
        words[random.randrange(words.size or 1) :][:1] = random.choice(_AWKWARD)
        return words.view(np.uint8)
    if isinstance(value, list) and value:
        items, place = list(value), random.randrange(len(value))
        choices = [[], [items[place]] * 2, *[[_changed(items[place], random)]] * 4]
        items[place : place + 1] = [item for item in random.choice(choices) if item is not None]
        return items
    if isinstance(value, float):
        return random.choice([0.0, -1.0, 1e38, np.inf, np.nan])
    if isinstance(value, int):
        return random.choice([*_AWKWARD, value - 1, value + 1, random.randrange(162)])
    return None
