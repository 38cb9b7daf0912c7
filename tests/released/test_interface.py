"""A program that was written against a release keeps working."""

import json
import re
from pathlib import Path

import pytest

import shadercache as sc
from tests.released import interface
from tests.released.record import HERE, results_of

# In 0.1.0 these raised whatever their arguments, so no working program calls them.
ONLY_RAISED = ("IOBinding.bind_input", "OrtValue.data_ptr")


@pytest.fixture(params=sorted(HERE.glob("*/interface.json")), ids=lambda path: path.parent.name)
def released(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def takes_every_call(new, old):
    """Whether the signature `new` keeps the parameters of `old`, and adds only optional ones."""
    (was, was_named), (now, now_named) = _split(old), _split(new)
    added = {*now[len(was) :], *now_named} - was_named
    return (
        now[: len(was)] == was
        and was_named <= {*now, *now_named}
        and all("=" in each or each.startswith("*") for each in added)
    )


def _split(signature):
    """The parameters that have a position, and the set of the others."""
    positional, _, rest = signature[1:-1].partition("*")
    named = {f"*{rest}".split(", ")[0], *rest.split(", ")[1:]} - {"*"}
    return [each for each in positional.split(", ") if each], named


def lost_results(now, was):
    """A value may be absent on some machines, and then so is whatever it would have held."""
    absent = tuple(path + step for path, kind in now.items() if kind is None for step in ".[")
    return [
        path
        for path, kind in was.items()
        if (path not in now and not path.startswith(absent))
        or (kind and now.get(path) not in (kind, None))
    ]


def test_every_name_remains_and_every_function_takes_the_same_calls(released):
    now = interface.names()
    assert [name for name in released["names"] if name not in now] == []
    signatures = {name: old for name, old in released["names"].items() if old}
    signatures = {name: old for name, old in signatures.items() if not name.endswith(ONLY_RAISED)}
    changed = {name for name, old in signatures.items() if not takes_every_call(now[name], old)}
    assert {name: (signatures[name], now[name]) for name in changed} == {}


def test_every_command_and_option_remains(released):
    assert set(released["commands"]) - set(interface.commands()) == set()


def test_every_environment_variable_remains(released):
    assert set(released["variables"]) - set(interface.variables()) == set()


@pytest.mark.slow
def test_every_attribute_and_json_field_remains_with_its_kind_of_value(released, tmp_path):
    now = results_of(Path(sc.__file__).parents[1], tmp_path)
    assert lost_results(now, released["results"]) == []
    # An absent value excuses what is in it, so a whole result must not be absent.
    assert [p for p, kind in now.items() if not kind and re.search(r"[)`](\[])?$", p)] == []


@pytest.mark.parametrize(
    ("new", "compatible"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a, b=1, d=0, *, e=None, c=2, **more)", True),
        ("(a, b=1, c=2)", True),
        ("(a, b=1)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, d=0, b=1, *, c=2)", False),
        ("(z, b=1, *, c=2)", False),
        ("(a, b=1, *, c=3)", False),
        ("(a, b=1, *, c=2, d)", False),
    ],
)
def test_only_a_signature_that_adds_optional_parameters_is_compatible(new, compatible):
    assert takes_every_call(new, "(a, b=1, *, c=2)") == compatible


def test_a_field_that_is_renamed_or_changes_its_kind_is_lost():
    was = {"ls.name": "text", "ls.size": "number", "ls.error": "mapping", "ls.error.why": "text"}
    now = {"ls.title": "text", "ls.size": "text", "ls.error": None}
    assert lost_results(now, was) == ["ls.name", "ls.size"]
