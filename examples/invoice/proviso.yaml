# A billing agent that may draft invoices alone, and send those under 1,000 EUR.
version: 1
name: billing-gateway
listen: ${PROVISO_LISTEN:-127.0.0.1:8700}

upstreams:
  billing:
    http:
      url: ${BILLING_URL:-http://127.0.0.1:8701}
      headers:
        Authorization: Bearer ${BILLING_TOKEN:-example}

people:
  fay: {roles: [finance]}

agents:
  billing-bot:
    can: [customers.find, invoices.*]

capabilities:
  customers.find:
    description: Find a customer by email address.
    kind: read
    input:
      type: object
      required: [email]
      properties:
        email: {type: string, maxLength: 254}
    output:
      type: object
      required: [id, name]
      properties:
        id: {type: string}
        name: {type: string}
    call: {upstream: billing, method: GET, path: /customers}

  invoices.addItem:
    description: Add an item to a customer's next invoice.
    kind: write
    mode: auto
    input:
      type: object
      required: [customer, description, cents]
      properties:
        customer: {type: string, maxLength: 64}
        description: {type: string, maxLength: 200}
        cents: {type: integer, minimum: 1}
    output:
      type: object
      properties:
        id: {type: string}
    call: {upstream: billing, method: POST, path: "/customers/{customer}/items"}
    rules:
      - {name: any, allow: "true"}

  invoices.create:
    description: Create a draft invoice from a customer's unbilled items.
    kind: write
    mode: auto
    input:
      type: object
      required: [customer]
      properties:
        customer: {type: string, maxLength: 64}
    output: &invoice
      type: object
      required: [id, customer, total, status]
      properties:
        id: {type: string}
        customer: {type: string}
        total: {type: integer, description: cents}
        status: {type: string}
    call: {upstream: billing, method: POST, path: /invoices}
    rules:
      - {name: any, allow: "true"}

  invoices.get:
    description: Read one invoice.
    kind: read
    input: &id
      type: object
      required: [id]
      properties:
        id: {type: string, maxLength: 64}
    output: *invoice
    call: {upstream: billing, method: GET, path: "/invoices/{id}"}

  invoices.send:
    description: Send a draft invoice to its customer.
    kind: write
    mode: auto
    input: *id
    output: *invoice
    call: {upstream: billing, method: POST, path: "/invoices/{id}/send"}
    facts:
      invoice: {from: invoices.get, with: {id: input.id}}
    resource: '"invoice/" + facts.invoice.id'
    amount: facts.invoice.total
    summary: '"Send " + facts.invoice.id + " for " + money(facts.invoice.total, "EUR")'
    rules:
      - name: draft
        deny: facts.invoice.status != "draft"
        reason: That invoice has been sent already.
      - name: large
        ask: facts.invoice.total >= 100000
        by: [finance]
        reason: Invoices of 1,000 EUR or more need someone from finance.
      - name: small
        allow: facts.invoice.total < 100000
