# Real MCP servers to guard, and the protocol's conformance suite, which needs Node.js 22.
npm_install @modelcontextprotocol/server-filesystem@2026.8.31 @modelcontextprotocol/server-everything@2026.8.31 \
  @modelcontextprotocol/conformance@0.1.16
if [ ! -x "$CI_TOOLS/node22/bin/node" ]; then
  micromamba create -y -q -p "$CI_TOOLS/node22" -c conda-forge nodejs=22
fi
export PROVISO_TEST_NODE22=$CI_TOOLS/node22/bin/node
