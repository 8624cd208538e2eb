# Each client's types and its own tests.
(cd clients/typescript && npm test --silent)
(cd clients/python && "$CI_TOOLS/python/bin/mypy" --cache-dir "$CI_TOOLS/mypy" && "$CI_TOOLS/python/bin/python" -B -m unittest discover -s tests)
