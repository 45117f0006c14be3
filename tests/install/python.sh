#!/usr/bin/env bash
# Installs the Python package in each way that users do, and runs the demo outside the checkout.
# Usage: tests/install/python.sh PYTHON MATURIN. The git install sees only what is committed.
set -euo pipefail
python=$1 maturin=$2
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

(cd "$root" && "$maturin" sdist --out "$scratch" && "$maturin" build --quiet --locked --release \
    --interpreter "$python" --out "$scratch")
mkdir "$scratch/job"
cp "$root/examples/python/hash_folder.py" "$root"/LICENSE-* "$scratch/job"

for source in "$scratch"/*.whl "$scratch"/*.tar.gz "git+file://$root@$(git -C "$root" rev-parse HEAD)"; do
    echo "-- pip install $source"
    "$python" -m venv --clear "$scratch/venv"
    cd "$scratch/job"
    ../venv/bin/pip install --quiet --no-cache-dir "$source"
    ../venv/bin/python -I hash_folder.py . | grep 'terminated, 3 hashed, 0 failed'
    ../venv/bin/python -I -c 'import corepool; assert corepool.Supervisor(listen=0).url'
    ls ../venv/lib/*/site-packages/corepool/{py.typed,_native.pyi} >/dev/null
done
