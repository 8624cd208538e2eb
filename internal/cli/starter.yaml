# yaml-language-server: $schema=proviso.schema.json
version: 1
name: my-gateway
listen: ${PROVISO_LISTEN:-127.0.0.1:8700}
data: ./data # the store and the gateway's key: keep it out of version control

# The systems that you guard. Only the gateway holds their credentials.
upstreams:
  api:
    http:
      url: ${API_URL:-http://127.0.0.1:8080}
      # headers:
      #   Authorization: Bearer ${API_TOKEN}

people:
  me: {roles: [admin]}

agents:
  my-agent:
    can: [accounts.*]

capabilities:
  accounts.get:
    description: Read an account.
    kind: read
    input:
      type: object
      required: [account_id]
      properties:
        account_id: {type: string, maxLength: 64}
    output: # only these fields reach the agent
      type: object
      properties:
        id: {type: string}
        status: {type: string}
    call: {upstream: api, method: GET, path: "/accounts/{account_id}"}

  accounts.credit:
    description: Give an account a goodwill credit.
    kind: write
    mode: propose # a person approves every call; change to auto once you trust the rules
    input:
      type: object
      required: [account_id, cents]
      properties:
        account_id: {type: string, maxLength: 64}
        cents: {type: integer, minimum: 1}
    call: {upstream: api, method: POST, path: "/accounts/{account_id}/credits"}
    facts: # fetched by the gateway, never taken from the agent
      account: {from: accounts.get, with: {account_id: input.account_id}}
    resource: '"account/" + facts.account.id'
    amount: input.cents
    summary: '"Credit " + money(input.cents, "EUR") + " to account " + facts.account.id'
    rules:
      - name: active
        deny: facts.account.status != "active"
        reason: Only an active account can get a credit.
      - name: small
        allow: input.cents <= 2000
      - name: large
        ask: input.cents > 2000
        reason: A credit above 20 EUR needs a person.
    limits:
      - {name: per-day, sum: amount, per: agent.id, max: 50000, within: 24h, over: deny}
