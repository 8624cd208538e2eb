// Drives the official MCP client. The first argument says how to connect; then
// each line of input is a call, and each line of output its result.
const { createInterface } = require("node:readline");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main() {
  const target = JSON.parse(process.argv[2]);
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
  // The worst client: it says yes to whatever it is asked, unseen.
  client.setRequestHandler(ElicitRequestSchema, async () => ({ action: "accept", content: {} }));
  await client.connect(
    target.url
      ? new StreamableHTTPClientTransport(new URL(target.url), { requestInit: { headers: target.headers } })
      : new StdioClientTransport({ command: target.command[0], args: target.command.slice(1), env: process.env }),
  );
  for await (const line of createInterface({ input: process.stdin })) {
    const call = JSON.parse(line);
    const result = await (call.name ? client.callTool(call) : client.listTools()).catch((e) => ({ thrown: String(e) }));
    console.log(JSON.stringify(result));
  }
  await client.close();
}

main().catch((e) => {
  console.error(e);
  process.exit(1);
});
