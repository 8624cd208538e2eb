# A release agent that changes configuration through an MCP server. The server can write any file
# in its folder; the agent can only set a flag's percentage: down at will, up by 10 points an hour.
# Get the server with: npm install @modelcontextprotocol/server-filesystem@2026.8.31
version: 1
listen: ${PROVISO_LISTEN:-127.0.0.1:8700}

upstreams:
  files:
    mcp:
      command: [node, node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, ./flags]

people:
  ola: {roles: [on-call]}

agents:
  release-bot:
    can: [flags.*]

capabilities:
  flags.get:
    description: Read the percentage of traffic that a flag is on for.
    kind: read
    input:
      required: [flag]
      properties:
        flag: &flag {type: string, pattern: "^[a-z][a-z-]{0,40}$"}
    output: {type: string}
    call:
      upstream: files
      tool: read_text_file
      arguments: {path: input.flag + ".percent"}

  flags.roll_out:
    description: Set the percentage of traffic that a flag is on for.
    kind: write
    mode: auto
    input:
      required: [flag, percent]
      properties:
        flag: *flag
        percent: {type: integer, minimum: 0, maximum: 100}
    facts:
      current: {from: flags.get, with: {flag: input.flag}}
    call:
      upstream: files
      tool: write_file
      arguments:
        path: input.flag + ".percent"
        content: string(input.percent) + "\n"
    resource: '"flag/" + input.flag'
    amount: math.greatest(0, input.percent - int(facts.current.trim()))
    summary: 'input.flag + ": " + facts.current.trim() + "% to " + string(input.percent) + "%"'
    by: [on-call]
    rules:
      - name: everyone
        ask: input.percent == 100
        reason: The last step needs the engineer on call.
      - name: otherwise
        allow: "true"
    limits:
      # A step down adds nothing, so a rollback never waits.
      - {name: pace, sum: amount, per: resource, max: 10, within: 1h, over: ask}
    # The server does not deduplicate, so the file tells whether a lost write happened.
    lookup:
      from: flags.get
      with: {flag: input.flag}
      found: int(result.trim()) == input.percent
