import { useCallback, useEffect, useState } from 'react';
import { flushSync } from 'react-dom';
import { SWRConfig } from 'swr';
import { useJob } from '../api/hooks.js';
import { credentials } from '../api/http.js';
import { storage } from '../api/storage.js';
import { Failure, Loading } from '../parts/states.js';
import { Frame } from './frame.js';
import { reconnect, ServerContext, takeTokenFromUrl, type Server } from './server.js';
import { SignIn } from './sign-in.js';

type Entry = { server: Server } | { server?: undefined; stale: boolean };

/** Each sign-in gets an empty cache. */
const CACHE = { provider: () => new Map() };

/** Decides between the sign-in form and the console. */
export function App() {
  const [entry, setEntry] = useState<Entry>();
  const { error, run } = useJob();
  const enter = useCallback(() => {
    setEntry(undefined);
    run(async () => {
      const stale = storage.get('token') !== null;
      const server = await reconnect();
      setEntry(server ? { server } : { stale });
    });
  }, [run]);

  useEffect(() => {
    const listening = new AbortController();
    const { signal } = listening;
    // A start-up link pasted into an open tab changes only the fragment.
    addEventListener('hashchange', () => takeTokenFromUrl() && enter(), { signal });
    // Back may restore a page as it was left, though its session has ended and the tab may have signed out since.
    addEventListener('pageshow', ({ persisted }) => persisted && flushSync(enter), { signal });
    const refused = () => {
      const stale = storage.get('token') !== null;
      storage.set('token', null);
      // Work that outlives a sign-out is refused too, and must not change the form.
      setEntry((entry) => (entry && !entry.server ? entry : { stale }));
    };
    credentials.addEventListener('refused', refused, { signal });
    enter();
    return () => listening.abort();
  }, [enter]);

  if (!entry) {
    return <main className="centred">{error ? <Failure error={error} retry={enter} /> : <Loading />}</main>;
  }
  if (!entry.server) return <SignIn stale={entry.stale} onConnected={(server) => setEntry({ server })} />;
  return (
    <ServerContext value={entry.server}>
      <SWRConfig value={CACHE}>
        <Frame
          onSignOut={() => {
            storage.set('token', null);
            setEntry({ stale: false });
          }}
        />
      </SWRConfig>
    </ServerContext>
  );
}
