"""From results to verdicts, and to the tables and the chart of the docs."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench.probes.runtimes import NCNN, WEBGPU
from bench.publish import publish
from bench.results import Results, Setup

SETUP = Setup("processor", 2, "system", {"moderngl": "gl", "wgpu": "vulkan"}, "moderngl", {})


def times(warm, steady=100):
    first_runs = {"first run, cold": 170, "first run, warm": 187}
    return {"cold": 1000, "warm": warm, "steady": steady, "peak memory": 90, **first_runs}


@pytest.fixture
def results():
    results = Results(SETUP)
    for runtime, warm in [
        ("moderngl", 400),
        ("wgpu", 400),
        (WEBGPU, 500),
        (WEBGPU, 9),
        (WEBGPU, 999),
    ]:
        results.add("speed", "net 1x8", runtime, times(warm))
    results.fail("speed", "net 1x8", NCNN, "it | crashed")
    return results


@pytest.fixture
def page(tmp_path):
    return Path(shutil.copy(Path(__file__).parents[2] / "docs/performance.md", tmp_path))


def prose(page):
    return re.sub(r"<!-- table.*?end -->", "", page.read_text(), flags=re.DOTALL)


def test_a_ratio_of_medians_is_judged_by_its_backends_target(results, page):
    publish(results, page)
    text = page.read_text()
    assert f"| Warm start / {WEBGPU} | moderngl | 0.7 | **0.80 missed** |" in text
    assert f"| Warm start / {WEBGPU} | wgpu | 1.0 | 0.80 |" in text
    assert "| First run, cold / (1.5 x steady + 20 ms) | wgpu | 1.0 | 1.00 |" in text
    assert "| First run, warm / (1.5 x steady + 20 ms) | wgpu | 1.0 | **1.10 missed** |" in text


def test_a_runtime_that_failed_is_listed_and_gives_no_ratio(results, page):
    publish(results, page)
    assert r"| speed | net 1x8 | ncnn | it \| crashed |" in page.read_text()
    assert "Steady / ncnn" not in page.read_text()


def test_publishing_keeps_the_prose_and_gives_the_same_files_again(results, page):
    before, chart = prose(page), page.with_suffix(".svg")
    publish(results, page)
    first = page.read_text(), chart.read_text()
    publish(results, page)
    assert prose(page) == before
    assert (page.read_text(), chart.read_text()) == first
    assert ElementTree.parse(chart).getroot().tag.endswith("svg")


def test_a_page_that_lost_a_marker_is_refused_and_left_alone(results, page):
    damaged = page.read_text().replace("<!-- end -->", "", 1)
    page.write_text(damaged)
    with pytest.raises(ValueError, match="table: setup"):
        publish(results, page)
    assert page.read_text() == damaged


def test_runs_are_joined_only_if_their_set_up_is_the_same(results, tmp_path):
    first, second, foreign = (tmp_path / name for name in "abc")
    later = Results(SETUP)
    later.add("speed", "net 1x8", "wgpu", times(warm=300))
    results.write(first)
    later.write(second)
    Results(replace(SETUP, cores=64)).write(foreign)
    joined = Results.read([first, second])
    assert joined.medians("speed", "net 1x8", "wgpu")["warm"] == 300
    assert joined.medians("speed", "net 1x8", "moderngl")["warm"] == 400
    with pytest.raises(ValueError, match="differ"):
        Results.read([first, foreign])
