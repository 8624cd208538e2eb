# An onboarding agent on SQLite, which creates users with no role above that of whoever asks.
# Make the file with: sqlite3 directory.db < schema.sql
version: 1
listen: ${PROVISO_LISTEN:-127.0.0.1:8700}

upstreams:
  directory:
    sql:
      file: ./directory.db

people:
  edda: {roles: [editor]}
  mia: {roles: [viewer, manager]}

agents:
  onboarding-bot:
    can: [users.create]

capabilities:
  roles.list:
    description: List the roles. A higher rank can do more.
    kind: read
    output:
      type: array
      items:
        type: object
        properties:
          name: {type: string}
          rank: {type: integer}
    call: {upstream: directory, sql: "SELECT name, rank FROM roles", max_rows: 100}

  users.create:
    description: Create a user.
    kind: write
    mode: auto
    roles: [editor, manager, owner]
    input:
      required: [email, role]
      properties:
        email: {type: string, format: email, maxLength: 254}
        role: {type: string, maxLength: 64}
    output:
      type: object
      properties:
        id: {type: integer}
    facts:
      roles: {from: roles.list}
    call:
      upstream: directory
      sql: INSERT INTO users (email, role, created_by) VALUES (lower(:email), :role, :creator) RETURNING id
      arguments: {creator: user.id}
      one_row: true
    resource: '"user/" + input.email.lowerAscii()'
    summary: '"Create " + input.email + " as " + input.role'
    rules:
      - name: no-higher-role
        deny: >-
          !facts.roles.exists(wanted, wanted.name == input.role &&
            facts.roles.exists(held, held.name in user.roles && held.rank >= wanted.rank))
        reason: A new user gets an existing role that is not above your own.
      - name: otherwise
        allow: "true"
    limits:
      - {name: new-users, per: user.id, max: 20, within: 24h}
