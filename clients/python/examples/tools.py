"""Hands an agent's capabilities to LangChain:

    agent = create_agent(model, tools(client.for_user(user_token)))
"""

import json
from typing import Any

from langchain_core.tools import StructuredTool

from proviso import Capability, Client


def tools(client: Client) -> list[StructuredTool]:
    def tool(capability: Capability) -> StructuredTool:
        def call(**input: Any) -> str:
            action = client.call(capability.name, input)
            # The model must see the status: "pending" means that nothing has happened yet.
            return json.dumps({"id": action.id, "status": action.status, "reason": action.reason, "result": action.result})

        name = capability.name.replace(".", "_")
        return StructuredTool(name=name, description=capability.description, args_schema=capability.input, func=call)

    return [tool(capability) for capability in client.capabilities()]
