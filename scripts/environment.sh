# Sourced by the scripts beside it. `prepare EXTRAS` installs the project with those extras into
# .venv, unless pyproject.toml is as it was when that was last done.
root=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd)
venv=$root/.venv

find_python() {
    for candidate in python3 python3.11 python3.12 python3.13 python3.14 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "memd needs Python 3.11 or later on PATH" >&2
    return 1
}

prepare() {
    stamp=$venv/installed-$1.toml
    cmp -s "$root/pyproject.toml" "$stamp" && return
    echo "Installing memd into $venv (first run only)" >&2
    if [ ! -x "$venv/bin/pip" ]; then
        python=$(find_python)
        "$python" -m venv "$venv"
    fi
    # uv installs in seconds what takes pip a minute or two.
    "$venv/bin/pip" install --quiet uv >&2
    "$venv/bin/uv" pip install --quiet --compile-bytecode --python "$venv/bin/python" \
        --editable "$root[$1]" >&2
    cp "$root/pyproject.toml" "$stamp"
}
