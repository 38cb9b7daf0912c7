"""Each operator, in a file of its own, against LiteRT."""

import re
from pathlib import Path

import pytest

from shadercache.graph.tflite.builtins import BUILTINS, CUSTOM
from shadercache.graph.tflite.calls import CALLING
from tests.tflite.answers import assert_as_litert
from tests.tflite.cases import CASES, built
from tests.tflite.files import Network


@pytest.mark.parametrize("name", CASES)
def test_an_operator_gives_litert_s_answer(name, backend):
    network = Network()
    assert_as_litert(built(name, network), network.feed, backend)


def test_the_manual_lists_exactly_the_operators_that_there_are():
    manual = (Path(__file__).parents[2] / "docs" / "tflite.md").read_text(encoding="utf-8")
    table = manual.partition("## Operators\n\n")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted([*BUILTINS, *CALLING, *CUSTOM])
