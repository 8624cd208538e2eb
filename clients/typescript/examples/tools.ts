// Hands an agent's capabilities to the Vercel AI SDK:
//
//   await generateText({ model, prompt, tools: await tools(client.forUser(userToken)) });
import { dynamicTool, jsonSchema, type ToolSet } from "ai";
import { stringify, type Client } from "proviso-client";

export async function tools(client: Client): Promise<ToolSet> {
  const set: ToolSet = {};
  for (const capability of await client.capabilities()) {
    set[capability.name.replaceAll(".", "_")] = dynamicTool({
      description: capability.description,
      inputSchema: jsonSchema(capability.input),
      execute: async (input, { abortSignal }) => {
        const { id, status, reason, result } = await client.call(capability.name, input as object, { signal: abortSignal });
        // The model must see the status: "pending" means that nothing has happened yet.
        return stringify({ id, status, reason, result });
      },
    });
  }
  return set;
}
