# The refund example, with its log exported and the shop's ledger compared with it.
# Use it in place of proviso.yaml: proviso serve --config evidence.yaml
version: 1
include: [proviso.yaml]

exports:
  archive: {folder: ./archive} # in production, a bucket or a mount that the database's owner cannot change

capabilities:
  refunds.list: # granted to no agent
    kind: read
    call: {upstream: shop, method: GET, path: /refunds}

reconcile:
  ledger:
    capability: orders.refund
    from: refunds.list
    records: refunds
    match: {key: action.id} # the shop keeps each request's Idempotency-Key
    compare: {order: input.order_id, cents: input.cents}
    every: 1h
