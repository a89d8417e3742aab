// A real OpenID provider on loopback: it registers clients, shows its own login pages, and issues signed access tokens.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    jwks: { keys: [JSON.parse(process.env.SIGNING_KEY)] },
    scopes: ["openid", "offline_access", "read", "write", "admin", "billing"],
    extraTokenClaims: () => ({ roles: ["write", "billing"] }),
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: () => ({ scope: "read write billing", accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  console.error(`Issuer: ${issuer}`);
});
