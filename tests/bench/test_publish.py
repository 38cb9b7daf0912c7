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
    damaged = re.sub(r"(?s)(table: setup.*?)<!-- end -->", r"\1", page.read_text())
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


def test_a_part_is_published_without_touching_the_others(results, page):
    publish(results, page)
    chart, later = page.with_suffix(".svg").read_text(), Results(replace(SETUP, commit="abc1234"))
    later.add("registers", "catalogue", "navi21", {"matrix": 3, "copy": 0})
    publish(later, page)
    text = page.read_text()
    assert "| navi21 | 2 | **matrix (3) missed** |" in text
    assert text.count("At commit abc1234") == 1
    assert f"| Warm start / {WEBGPU} | wgpu | 1.0 | 0.80 |" in text
    assert page.with_suffix(".svg").read_text() == chart


def test_a_figure_is_judged_as_a_share_of_the_baselines(page):
    results = Results(SETUP)
    results.add("host", "selfie", "wgpu", {"launches": 75, "first run": 4})
    results.add("host", "selfie", "wgpu, baseline", {"launches": 100, "first run": 10})
    results.add("regression", "net 1x8", "wgpu", times(warm=560))
    results.add("regression", "net 1x8", "wgpu, baseline", times(warm=500))
    results.add("load", "net, RADV", "default", {"load": 105, "warm load": 50})
    results.add("load", "net, RADV", "workers=0", {"load": 100})
    results.add("load", "net, llvmpipe", "default", {"load": 105, "warm load": 50})
    results.add("load", "net, llvmpipe", "workers=0", {"load": 100})
    publish(results, page)
    text = page.read_text()
    assert "| Launches | selfie | 0.75 | - | 100 to 75 (0.75x) |" in text
    assert "| First run | selfie | 0.3 | - | **10 to 4 (0.40x) missed** |" in text
    assert "(1.00x) | **500 to 560 (1.12x) missed** | 100 to 100 (1.00x) |" in text
    assert "| net, RADV | 1.1 | 105 | 100 | 1.05 | 50 |" in text
    assert "| net, llvmpipe | 1.0 | 105 | 100 | **1.05 missed** | 50 |" in text


def test_a_gpus_figures_have_their_own_tables_and_the_clock_exposes_a_false_warm_start(page):
    results = Results(replace(SETUP, kind="hardware", devices={"wgpu": "NVIDIA H100"}))
    programs = {"compiled, warm": 0, "all programs, cold": 1600, "all programs, warm": 1200}
    results.add("speed", "selfie 1x8", "wgpu", times(warm=500, steady=50) | programs)
    results.add("speed", "selfie 1x8", WEBGPU, times(warm=500))
    results.add("products", "1000x1000x1000", "wgpu", {"planned": 100, "device timer": True})
    software = page.read_text().partition("<!-- table: setup")[2]
    publish(results, page)
    text = page.read_text()
    assert "| selfie 1x8 | wgpu | 0 | 1,600 | 1,200 | **0.75 missed** |" in text
    assert f"| Steady, wgpu / {WEBGPU} | selfie 1x8 | 0.4 | **0.50 missed** |" in text
    assert f"| Cold, wgpu / {WEBGPU} | selfie 1x8 | 1.0 | 1.00 |" in text
    assert "| 1000x1000x1000 | wgpu | device | **20.0 missed** |" in text
    assert text.endswith(software)


def test_a_rehearsal_is_not_published(page):
    with pytest.raises(ValueError, match="rehearsal"):
        publish(Results(replace(SETUP, kind="rehearsal")), page)
