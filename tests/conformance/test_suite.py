"""ONNX's node suite, through `load` and `run`, with nothing compiled but the catalogue."""

import pytest

from shadercache.runtime.precompiling import precompile_catalogue
from tests.backends.fresh_process import fresh
from tests.conformance import operator_table
from tests.conformance.suite import RECORD, cases, refusal


def _refusals(backend, cache_dir):
    options = {"backend": backend, "cache_dir": cache_dir, "on_miss": "error"}
    return {case.name: refusal(case, **options) for case in cases()}


@pytest.mark.slow
def test_the_recorded_cases_pass_and_every_other_is_refused(backend, tmp_path):
    assert precompile_catalogue(backend=backend, cache_dir=tmp_path).compiled <= 200
    refusals = fresh(_refusals, backend, tmp_path)
    recorded = set(RECORD.read_text(encoding="utf-8").split())
    assert len(refusals) == 1808
    assert len(recorded) >= 1740
    assert {name: refusals[name] for name in recorded if refusals[name]} == {}
    unrecorded = [name for name, why in refusals.items() if why is None and name not in recorded]
    assert unrecorded == [], "record them with `python -m tests.conformance`"


def test_the_docs_list_the_operators_that_the_code_has():
    written = operator_table.PAGE.read_text(encoding="utf-8")
    assert "| Not supported |" in written
    assert written == operator_table.current_page(), "run `python -m tests.conformance`"
