# The official TypeScript MCP client, which the end-to-end tests drive.
npm_install @modelcontextprotocol/sdk@1.32.3
