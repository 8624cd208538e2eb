CREATE TABLE roles (
  name TEXT PRIMARY KEY,
  rank INTEGER NOT NULL
);

INSERT INTO roles VALUES ('viewer', 1), ('editor', 2), ('manager', 3), ('owner', 4);

CREATE TABLE users (
  id         INTEGER PRIMARY KEY,
  email      TEXT NOT NULL UNIQUE,
  role       TEXT NOT NULL REFERENCES roles,
  created_by TEXT NOT NULL
);
