#!/bin/bash
# The Python package: types, then its tests against a wheel that is installed outside the checkout.
set -euo pipefail
. .ci/install.sh
conda_env python python=3.13 pip scikit-learn pandas polars pyarrow pytest mypy
python=$LAMINA_TOOLS/python/bin/python

"$python" -m mypy --strict --ignore-missing-imports --cache-dir "$LAMINA_TOOLS/mypy-cache-python" python/lamina

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$python" -m venv --system-site-packages "$work/environment"
wheel=$(PATH=$LAMINA_TOOLS/python/bin:$PATH scripts/build-wheels.sh "$work" "$(go env GOOS)/$(go env GOARCH)")
"$work/environment/bin/pip" install --quiet --no-index --no-deps "$wheel"
cp -r python/tests "$work"
cd "$work"
environment/bin/python -m pytest -q -p no:cacheprovider tests
