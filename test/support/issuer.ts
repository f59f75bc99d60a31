import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { atEnd } from './cleanup.js';

/** An OAuth issuer on loopback. `settings` point a server at it, and `sign` makes a token for `resource`. */
export async function startIssuer(resource = 'https://env.example.com/mcp') {
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const keys = [{ ...(await exportJWK(publicKey)), kid: 'one' }];
  const http = createServer((_request, response) => response.end(JSON.stringify({ keys })));
  await new Promise((resolve) => http.listen(0, '127.0.0.1', resolve));
  atEnd(() => http.close().closeAllConnections());
  const url = `http://127.0.0.1:${http.address().port}`;
  return {
    settings: { OPENENV_OAUTH_ISSUER: url, OPENENV_OAUTH_JWKS_URL: url, OPENENV_OAUTH_RESOURCE: resource },
    sign: (claims) =>
      new SignJWT({ iss: url, aud: resource, sub: 'ada', exp: Date.now() / 1000 + 600, ...claims })
        .setProtectedHeader({ alg: 'ES256', kid: 'one' })
        .sign(privateKey),
  };
}
