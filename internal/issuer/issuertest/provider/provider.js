// A real OpenID provider for tests. It listens on loopback, prints its URL, and
// signs in any name with any password. It ends when its standard input does.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const roles = { alice: ["customer"], bob: ["customer"], mia: ["manager"] };
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const client = (id) => ({ client_id: id, token_endpoint_auth_method: "none", redirect_uris: ["http://127.0.0.1/callback"] });

const server = createServer().listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(url, {
    jwks: { keys: [key] },
    cookies: { keys: ["test"] },
    clients: ["chat", "approvals"].map(client),
    scopes: ["openid", "proviso"],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, realm_access: { roles: roles[accountId] } }) }),
    claims: { openid: ["sub", "realm_access"] },
    conformIdTokenClaims: false,
    extraTokenClaims: (_, token) => ({ realm_access: { roles: roles[token.accountId] } }),
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: () => ({ scope: "proviso", accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  console.log(url);
});
process.stdin.resume().on("end", () => process.exit());
