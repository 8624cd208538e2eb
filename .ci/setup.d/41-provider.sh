# A real OpenID provider, which the sign-in tests start.
npm ci --no-audit --no-fund --prefix internal/issuer/issuertest/provider
