# Sourced by `demo` and `test`. `set_up REQUIREMENT` leaves the project installed in an active
# .venv, with a driver for each backend. It changes nothing on a machine that is ready.

root=$(CDPATH='' cd -- "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")/.." && pwd)
venv=$root/.venv
python=${PYTHON:-python3}
mesa_packages=(libegl1 libgl1 libgl1-mesa-dri libvulkan1 mesa-vulkan-drivers)

say() { echo "$*" >&2; }

fail() {
    say "error: $*"
    exit 2
}

apt_install() {
    local as_root=()
    command -v apt-get >/dev/null || fail "there is no apt-get; install this system's own $*"
    if [[ $EUID -ne 0 ]]; then
        command -v sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install $*"
        as_root=(sudo)
    fi
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "$@" >&2 || fail "could not install $*"
}

ensure_python() {
    if ! command -v "$python" >/dev/null; then
        [[ $python == python3 ]] || fail "PYTHON is $python, which does not exist"
        say "Python is missing; installing it."
        apt_install python3 python3-venv
    fi
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "shadercache needs Python 3.11 or later, and $python is $("$python" -V 2>&1)." \
            "Install a newer one and name it: PYTHON=python3.12 $0"
    if ! "$python" -c 'import ensurepip, venv' 2>/dev/null; then
        say "Python cannot make virtual environments; installing its venv package."
        apt_install "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
    fi
}

ensure_venv() {
    # `activate` is written last, and holds the path: this also notices a moved checkout.
    if ! { [[ -x $venv/bin/python ]] && grep -qsF "$venv" "$venv/bin/activate"; }; then
        ensure_python
        say "Making a virtual environment in $venv"
        "$python" -m venv --clear "$venv"
    fi
    source "$venv/bin/activate"
}

ensure_installed() {
    local installed=$venv/installed$1.toml
    if ! cmp -s "$root/pyproject.toml" "$installed"; then
        say "Installing shadercache and its dependencies."
        (cd "$root" && pip install --quiet --disable-pip-version-check --editable "$1" >&2)
        cp "$root/pyproject.toml" "$installed"
    fi
    # pip leaves an editable install without bytecode, which PYTHONDONTWRITEBYTECODE makes lasting.
    python -m compileall -q "$root/shadercache" >&2
}

backends_without_driver() {
    python -P - <<'PYTHON'
import sys
import shadercache

wanted = {"wgpu"} if sys.platform == "darwin" else {"wgpu", "moderngl"}
print(" and ".join(sorted(wanted - {device.backend for device in shadercache.devices()})))
PYTHON
}

ensure_drivers() {
    local missing
    missing=$(backends_without_driver)
    if [[ -n $missing ]]; then
        say "There is no driver for $missing; installing Mesa."
        # One backend is enough for the demo, and whatever lacks its driver says so itself.
        (apt_install "${mesa_packages[@]}") || say "Going on without it."
    fi
}

set_up() {
    ensure_venv
    ensure_installed "$1"
    ensure_drivers
}
