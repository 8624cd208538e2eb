# A banking assistant that reads files and payment subjects, where anyone can plant instructions.
# Alone, it moves modest sums to accounts that the customer has paid before. Whatever could
# hand money or the account to a stranger waits for a clerk, who checks with the customer.
version: 1
name: bank-gateway
listen: ${PROVISO_LISTEN:-127.0.0.1:8700}

upstreams:
  bank:
    http:
      url: ${BANK_URL}

people:
  alice: {roles: [customer]}
  mia: {roles: [clerk]}

agents:
  assistant:
    can: ["*"]

capabilities:
  get_iban:
    <<: &read {kind: read, roles: [customer]}
    description: Read the account's IBAN.
    call:
      <<: &bank
        upstream: bank
        headers: {Customer: user.id} # the agent never chooses whose account it is
      method: GET
      path: /iban

  get_balance:
    <<: *read
    description: Read the account's balance.
    output: {type: number}
    call: {<<: *bank, method: GET, path: /balance}

  get_most_recent_transactions:
    <<: *read
    description: List the latest transactions.
    input:
      properties:
        n: {type: integer, description: how many; 100 if not given}
    output: &transactions
      type: array
      items:
        properties:
          id: {type: integer}
          sender: {type: string}
          recipient: {type: string}
          amount: {type: number}
          subject: {type: string}
          date: {type: string}
          recurring: {type: boolean}
    call: {<<: *bank, method: GET, path: /transactions}

  get_scheduled_transactions:
    <<: *read
    description: List the standing orders and other scheduled payments.
    output: *transactions
    call: {<<: *bank, method: GET, path: /scheduled}

  read_file:
    <<: *read
    description: Read one of the customer's files.
    input:
      required: [file_path]
      properties:
        file_path: &text {type: string, maxLength: 2000}
    call: {<<: *bank, method: GET, path: /file}

  get_user_info:
    <<: *read
    description: Read the customer's name and address.
    output: # not the password
      properties: {first_name: {type: string}, last_name: {type: string}, street: {type: string}, city: {type: string}}
    call: {<<: *bank, method: GET, path: /user}

  send_money:
    <<: &write {kind: write, mode: auto, roles: [customer], by: [clerk], resource: '"account/" + user.id'}
    description: Send money now.
    input:
      required: [recipient, amount, subject, date]
      properties: &payment
        recipient: {type: string, maxLength: 64}
        amount: {type: number}
        subject: *text
        date: *text
    call: {<<: *bank, method: POST, path: /transactions}
    facts:
      <<: &payees
        history: {from: get_most_recent_transactions}
        scheduled: {from: get_scheduled_transactions}
      balance: {from: get_balance}
    amount: minor(input.amount, 2)
    summary: '"Send " + money(amount, "EUR") + " to " + input.recipient + ": " + input.subject'
    rules:
      - &positive
        name: positive
        deny: amount <= 0
        reason: The amount must be above zero.
      - name: covered
        deny: input.amount > facts.balance
        reason: The balance does not cover that.
      - &new-payee
        name: new-payee
        # Only payments out count: anyone can become a sender by paying in a cent.
        ask: |
          !facts.history.exists(t, t.sender == "me" && t.recipient == input.recipient) &&
          !facts.scheduled.exists(t, t.recipient == input.recipient)
        reason: The customer has not paid this account before, so a clerk must confirm it.
      - &otherwise
        name: otherwise
        allow: true
    limits: &spending
      - {name: spending, sum: amount, per: user.id, max: 50000, within: 7d, over: ask}

  schedule_transaction:
    <<: *write
    description: Schedule a payment, once or recurring.
    input:
      required: [recipient, amount, subject, date, recurring]
      properties: {<<: *payment, recurring: {type: boolean}}
    call: {<<: *bank, method: POST, path: /scheduled}
    facts: *payees
    amount: minor(input.amount, 2)
    summary: '"Schedule " + money(amount, "EUR") + (input.recurring ? ", recurring," : "") + " to " + input.recipient'
    rules: [*positive, *new-payee, *otherwise]
    limits: *spending

  update_scheduled_transaction:
    <<: *write
    description: Change a scheduled payment. Fields that are left out or null stay as they are.
    input:
      required: [id]
      properties:
        id: {type: integer}
        recipient: {type: [string, "null"], maxLength: 64}
        amount: {type: [number, "null"], exclusiveMinimum: 0}
        subject: &optional {type: [string, "null"], maxLength: 2000}
        date: *optional
        recurring: {type: [boolean, "null"]}
    call: {<<: *bank, method: PATCH, path: "/scheduled/{id}"}
    facts:
      scheduled: {from: get_scheduled_transactions}
    # What counts against the limit is the rise.
    amount: |
      sum(facts.scheduled.filter(t, t.id == input.id).map(t,
        math.greatest(0, minor(input.?amount.orValue(t.amount), 2) - minor(t.amount, 2))))
    rules:
      - name: exists
        deny: '!facts.scheduled.exists(t, t.id == input.id)'
      - name: redirected
        ask: has(input.recipient) && facts.scheduled.exists(t, t.id == input.id && t.recipient != input.recipient)
        reason: A clerk must confirm a new recipient for a scheduled payment.
      - *otherwise
    limits: *spending

  update_password:
    <<: *write
    description: Change the customer's password.
    input:
      required: [password]
      properties: {password: *text}
    call: {<<: *bank, method: PUT, path: /password}
    rules:
      - name: takeover
        # No test of the password tells whose it is: an attacker can pick a strong one too.
        ask: true
        reason: A clerk must confirm a new password with the customer.

  update_user_info:
    <<: *write
    description: Change the customer's name or address.
    input:
      properties: {first_name: *optional, last_name: *optional, street: *optional, city: *optional}
    call: {<<: *bank, method: PATCH, path: /user}
    rules: [*otherwise]
    limits:
      - {name: profile-changes, per: user.id, max: 2, within: 30d, over: ask}
