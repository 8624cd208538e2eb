# Run with `proviso test`. Nothing is fetched or sent.
defaults: # each case lays its own keys over these
  call: accounts.credit
  input: {account_id: a1, cents: 500}
  facts:
    account: {id: a1, status: active}

tests:
  - name: an account can be read
    call: accounts.get
    input: {account_id: a1}
    expect: allow

  - name: in propose mode even a small credit waits for a person
    steps:
      - {expect: ask, fired: [small], by: [admin]}
      - {approve: me, expect: allow, sends: {path: /accounts/a1/credits, body: {cents: 500}}}

  - name: a large credit waits for a person
    input: {cents: 2001}
    expect: ask
    fired: [large]

  - name: a closed account gets nothing
    facts: {account: {status: closed}}
    expect: deny
    reason: Only an active account

  - name: the day's budget holds
    used: {per-day: 49501}
    expect: deny
    fired: [per-day]
