# Builds and installs both clients' packages. The tests against a gateway use
# these, not the source tree.
export PROVISO_TEST_CLIENTS="$CI_TOOLS/clients"
rm -rf "$PROVISO_TEST_CLIENTS"
mkdir -p "$PROVISO_TEST_CLIENTS"

(
  cd clients/typescript
  npm ci --no-audit --no-fund
  npm run --silent check
  npm pack --silent --pack-destination "$PROVISO_TEST_CLIENTS"
  cp examples/tools.js test/gateway.js "$PROVISO_TEST_CLIENTS"
  cd "$PROVISO_TEST_CLIENTS"
  echo '{"type": "module"}' >package.json
  npm install --no-audit --no-fund ./proviso-client-*.tgz ai@6
)

if [ ! -x "$CI_TOOLS/python/bin/mypy" ]; then
  micromamba create -y -q -p "$CI_TOOLS/python" -c conda-forge python=3.11 pip setuptools pyjwt cryptography mypy langchain-core
fi
cp -r clients/python "$PROVISO_TEST_CLIENTS/source"
"$CI_TOOLS/python/bin/python" -m venv --system-site-packages --without-pip "$PROVISO_TEST_CLIENTS/venv"
"$PROVISO_TEST_CLIENTS/venv/bin/python" -m pip install --quiet --no-index --no-build-isolation "$PROVISO_TEST_CLIENTS/source"
