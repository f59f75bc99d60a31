import { useMemo, useSyncExternalStore } from 'react';

type Query = Record<string, string | number | undefined>;

export function queryText(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length > 0 ? `?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}` : '';
}

/** Views live in the fragment, so that each has an address and the server serves one page. */
export const link = (path: string, query: Query = {}) => `#/${path}${queryText(query)}`;

export function go(path: string, query?: Query): void {
  location.hash = link(path, query);
}

function subscribe(changed: () => void) {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

export function useRoute() {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => {
    const [, view = '', id = '', query = ''] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
    return { view: view || 'play', id, query: Object.fromEntries(new URLSearchParams(query)) };
  }, [hash]);
}
