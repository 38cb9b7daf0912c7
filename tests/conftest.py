"""Every test runs on the real drivers, and none touches the user's caches."""

import os

import pytest
from hypothesis import HealthCheck, settings

# ONNX Runtime reads this as it is imported, here and in every process that a test starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

pytest_plugins = ["tests.external_programs", "tests.other_users"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SHADERCACHE_")]:
            patch.delenv(name)
        # Downloaded models stay where they are from one run to the next.
        user_cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))  # noqa: PTH111
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", f"{user_cache}/huggingface"))
        patch.setenv("BENCH_DIR", os.environ.get("BENCH_DIR", f"{user_cache}/shadercache-bench"))
        patch.setenv("SHADERCACHE_DIR", str(tmp_path_factory.mktemp("shadercache")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("xdg")))
        yield


@pytest.fixture(scope="session", params=["wgpu", "moderngl"])
def backend(request):
    """A backend without a driver fails its tests; they are never skipped."""
    return request.param
