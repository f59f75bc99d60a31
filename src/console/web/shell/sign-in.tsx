import { useState } from 'react';
import { useJob } from '../api/hooks.js';
import { hasStatus } from '../api/http.js';
import { Field } from '../parts/controls.js';
import { Failure, Notice } from '../parts/states.js';
import { connect, isSendable, type Server } from './server.js';

const WRONG = "That is not this server's infrastructure token.";

export function SignIn({ stale, onConnected }: { stale: boolean; onConnected: (server: Server) => void }) {
  const [token, setToken] = useState('');
  const { busy, error, run } = useJob();
  const submit = async () => {
    if (!isSendable(token.trim())) throw new Error(WRONG);
    try {
      onConnected(await connect(token.trim()));
    } catch (error) {
      throw hasStatus(error, 401) ? new Error(WRONG) : error;
    }
  };
  return (
    <main className="centred">
      <form
        className="card stack sign-in"
        onSubmit={(event) => {
          event.preventDefault();
          run(submit);
        }}
      >
        <img src="web/assets/icon.svg" alt="" width="36" height="36" />
        <h1>Sign in to the console</h1>
        {stale && !error && (
          <Notice tone="warn">The token was not accepted. A server draws a new one at each start.</Notice>
        )}
        <Field label="Infrastructure token">
          <input
            type="password"
            autoComplete="off"
            autoFocus
            required
            value={token}
            onChange={({ target }) => setToken(target.value)}
          />
        </Field>
        <Failure error={error} />
        <button className="primary" aria-busy={busy}>
          Sign in
        </button>
        <p className="muted">
          Use the value of <code>OPENENV_INFRA_TOKEN</code>. If it is not set, open the <code>console</code>{' '}
          link that the server printed at start. The token stays in this tab.
        </p>
      </form>
    </main>
  );
}
