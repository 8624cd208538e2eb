paths:
  /.well-known/jwks.json:
    get:
      description: A key that is revoked or expires has an `exp` member, which says when. Refuse its permits from then on.
      parameters:
        - {name: current, in: query, description: Leave out the keys that have ended., schema: {type: boolean}}
  /.well-known/oauth-protected-resource/mcp:
    get:
      operationId: getProtectedResource
      summary: Where an MCP client signs its user in
      security: []
      responses:
        "200": {description: Protected resource metadata (RFC 9728).}
        "404": {description: No issuer lists OAuth clients.}
