import { useEffect, useState } from 'react';

export type Query = Record<string, string | number | undefined>;

export function queryText(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length > 0 ? `?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}` : '';
}

/** Views live in the fragment, so that each has an address and the server serves one page. */
export const link = (path: string, query: Query = {}) => `#/${path}${queryText(query)}`;

export function go(path: string, query?: Query): void {
  location.hash = link(path, query);
}

/** Changes the address, and makes no entry for Back. No view hears of it. */
export function note(path: string, query?: Query): void {
  history.replaceState(null, '', link(path, query));
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The route as of the last move. It is a new object at each, since `note` may have changed the address between. */
export function useRoute() {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const moved = () => setRoute(current());
    addEventListener('hashchange', moved);
    // The address may have changed since the first render.
    setRoute((route) => (route.hash === location.hash ? route : current()));
    return () => removeEventListener('hashchange', moved);
  }, []);
  return route;
}

function current() {
  const { hash } = location;
  const [, view = '', id = '', query = ''] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  return {
    hash,
    view: view || 'play',
    id: decoded(id),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}
