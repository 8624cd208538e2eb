# The Python that runs inside the sandbox, and that which makes its root.
"$CI_TOOLS/python/bin/mypy" --strict --cache-dir "$CI_TOOLS/mypy" internal/sandbox/gvisor/py
