import { useCallback, useState } from 'react';
import useSWR, { type SWRConfiguration } from 'swr';
import { HttpError, request } from './http.js';

/** How often a live view asks again. Nothing is asked while the tab is hidden. */
export const LIVE_MS = 2000;

/** 501 says that recording is off. */
const mayPass = (status: number) => status === 0 || status === 429 || (status >= 500 && status !== 501);

const RETRY: SWRConfiguration = {
  // SWR would answer from its cache for two seconds, and miss an episode that was just played.
  dedupingInterval: 0,
  // At a steady pace, so that a view recovers as soon as a restarted server does.
  onErrorRetry: (_error, _key, _config, retry) =>
    void setTimeout(() => void retry({ dedupe: true }), LIVE_MS),
  shouldRetryOnError: (error) => error instanceof HttpError && mayPass(error.status),
};

export function useGet<T>(path: string | null, options?: SWRConfiguration<T, Error>) {
  return useSWR<T, Error>(path, (key: string) => request<T>('GET', key), { ...RETRY, ...options });
}

/** For the task routes, which read by POST. */
export function usePost<T>(path: string | null, body: object, options?: SWRConfiguration<T, Error>) {
  return useSWR<T, Error>(path && [path, body], () => request<T>('POST', path ?? '', { body }), {
    ...RETRY,
    revalidateOnFocus: false,
    ...options,
  });
}

/** Runs what a button starts, and keeps whether it is under way and how it failed. */
export function useJob() {
  const [status, setStatus] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const run = useCallback((job: () => unknown) => {
    setStatus({ busy: true });
    new Promise((resolve) => resolve(job())).then(
      () => setStatus({ busy: false }),
      (error: Error) => setStatus({ busy: false, error }),
    );
  }, []);
  /** Forgets the last failure. */
  const clear = () => setStatus(({ busy }) => ({ busy }));
  return { ...status, run, clear };
}
