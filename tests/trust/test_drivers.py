"""Another release of Mesa, other settings, and no driver at all."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

import shadercache as sc
from shadercache.cache import Store
from tests.trust.application import start

pytestmark = pytest.mark.slow

NO_DRIVER = {"VK_ICD_FILENAMES": "/none", "__EGL_VENDOR_LIBRARY_FILENAMES": "/none"}


def command(*arguments, variables=None):
    return subprocess.run(
        [sys.executable, "-m", "shadercache", *arguments],
        env=os.environ | (variables or {}),
        capture_output=True,
        text=True,
        timeout=200,
    )


def statuses(variables=None):
    listed = json.loads(command("ls", "--json", variables=variables).stdout)
    return sorted((model["identity"]["driver"], model["status"]) for model in listed)


def test_a_driver_update_is_a_named_miss_and_both_drivers_stay_warm(
    small, backend, mesa_26, monkeypatch
):
    monkeypatch.setenv("SHADERCACHE_BACKEND", backend)
    old = sc.precompile(small).device.driver.partition("Mesa ")[2].split()[0]
    checked = command("check", small, variables=mesa_26)
    assert checked.returncode == 1
    assert f"\n  driver changed: Mesa {old} -> 26." in checked.stdout
    assert sc.Cache().stats().programs == 2

    assert not start(small, variables=mesa_26).is_warm
    assert start(small, variables=mesa_26).is_warm
    assert start(small).is_warm
    assert sc.Cache().stats().misses_by_reason == {"not in the cache": 2, "driver changed": 2}
    assert [status for _, status in statuses()] == ["warm", "other device"]
    assert [status for _, status in statuses(mesa_26)] == ["other device", "warm"]

    assert sc.Cache().prune(other_devices=True).programs == 2
    assert [status for _, status in statuses()] == ["warm"]


def test_another_vector_width_is_a_named_miss(filled, small):
    narrow = {"LP_NATIVE_VECTOR_WIDTH": "128"}
    checked = command("check", small, "--json", variables=narrow)
    assert checked.returncode == 1
    reasons = {program["reason"] for program in json.loads(checked.stdout)[0]["programs"]}
    assert reasons == {"settings changed: none -> LP_NATIVE_VECTOR_WIDTH=128"}
    assert [statuses(each)[0][1] for each in (None, narrow)] == ["warm", "other device"]


def test_with_no_driver_a_cache_can_be_inspected_but_is_not_pruned_by_device(filled, small):
    for arguments in (["show", small, "--source"], ["stats"], ["fsck"], ["prune"]):
        assert command(*arguments, variables=NO_DRIVER).returncode == 0
    refused = command("prune", "--other-devices", variables=NO_DRIVER)
    assert (refused.returncode, "no usable device" in refused.stderr) == (2, True)
    assert statuses(NO_DRIVER)[0][1] == "other device"


def test_ls_asks_the_driver_only_once(filled):
    statuses()
    imports = command("ls", variables={"PYTHONPROFILEIMPORTTIME": "1"})
    assert " warm " in imports.stdout
    assert not {"shadercache.compiler.scheduler", "moderngl", "numpy"} & set(imports.stderr.split())


def test_doctor_proves_capture_on_each_device_and_makes_no_cache(here):
    outcome = command("doctor", "--json")
    report = json.loads(outcome.stdout)
    assert (outcome.returncode, report["healthy"]) == (0, True)
    trips = {(trip["device"]["backend"], trip["outcome"]) for trip in report["round_trips"]}
    assert trips == {("moderngl", "captured"), ("wgpu", "captured")}
    assert (report["chosen"]["backend"], report["why"]) == (
        "moderngl",
        "SHADERCACHE_BACKEND asks for it",
    )
    assert not (here / "cache").exists()


def test_doctor_gives_each_problem_its_fix_within_80_columns(small):
    outcome = command("doctor", f"--cache-dir={small}", variables=NO_DRIVER | {"COLUMNS": "80"})
    assert outcome.returncode == 1
    assert outcome.stdout.count("Problem: ") == outcome.stdout.count("Fix: ") == 3
    assert "nothing can be stored" in outcome.stdout
    assert all(len(line) <= 80 or "sudo" in line for line in outcome.stdout.splitlines())


def test_mesas_single_file_mode_does_not_give_a_false_hit(small, backend, monkeypatch):
    """Mesa 22 reads that variable at every lookup. Steam's Proton sets it."""
    monkeypatch.setenv("SHADERCACHE_BACKEND", backend)
    single = {"MESA_DISK_CACHE_SINGLE_FILE": "1"}
    assert not start(small, variables=single).is_warm
    assert all(program.size_bytes for program in sc.Cache().programs())
    assert start(small, variables=single).is_warm
    # An entry that holds other code is noticed only if the driver really reads and writes files.
    with Store(sc.Cache().folder) as store:
        one, other = store.programs()
        store.put_program(replace(one, files=other.files))
    assert start(small, variables=single).compiled == 1
