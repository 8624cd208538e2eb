CREATE TABLE products (
  sku   TEXT PRIMARY KEY,
  name  TEXT NOT NULL,
  price NUMERIC(10, 2) NOT NULL CHECK (price > 0)
);

INSERT INTO products VALUES ('KETTLE', 'Kettle', 40.00), ('MUG', 'Mug', 9.90);

-- One row for each write of the gateway's, made in the write's own transaction.
CREATE TABLE proviso_actions (
  action_id   TEXT PRIMARY KEY,
  permit      TEXT NOT NULL,
  outcome     TEXT NOT NULL,
  result      TEXT NOT NULL,
  recorded_at TIMESTAMPTZ NOT NULL DEFAULT CURRENT_TIMESTAMP
);
