import { useCallback, useState } from 'react';

/** This console is that of one of a server's several environments, each under its own name. */
export const IS_ONE_OF_SEVERAL = document.querySelector('#console[data-place=among]') !== null;
/** This page stands above the several, and only leads to them. */
export const IS_ABOVE_SEVERAL = document.querySelector('#console[data-place=above]') !== null;

/** The environments of one server share its token and the theme. */
const scopeOf = (key: string) =>
  new URL(IS_ABOVE_SEVERAL ? '.' : IS_ONE_OF_SEVERAL && key !== 'unfinished' ? '..' : '', location.href)
    .pathname;

/** Browser storage, kept apart for each path prefix. Where the browser forbids it, values last until a reload. */
function open<Key extends string>(area: 'sessionStorage' | 'localStorage') {
  const memory = new Map<Key, string | null>();
  const nameOf = (key: Key) => `openenv:${scopeOf(key)}:${key}`;
  return {
    get(key: Key): string | null {
      try {
        return window[area].getItem(nameOf(key));
      } catch {
        return memory.get(key) ?? null;
      }
    },
    set(key: Key, value: string | null): void {
      try {
        if (value === null) window[area].removeItem(nameOf(key));
        else window[area].setItem(nameOf(key), value);
      } catch {
        memory.set(key, value);
      }
    },
  };
}

/** For this tab alone. */
export const storage = open<'token' | 'unfinished'>('sessionStorage');
export const preferences = open<'theme'>('localStorage');

const kept = new Map<string, unknown>();

/** A draft fits only the schemas that it was made for, and those are read at each sign-in. */
export const forgetKept = () => kept.clear();

/** `useState` whose value is still there after a visit to another view. */
export function useKept<T>(key: string, initial: T): [T, (value: T) => void] {
  const [, render] = useState({});
  if (!kept.has(key)) kept.set(key, initial);
  const set = useCallback(
    (value: T) => {
      kept.set(key, value);
      render({});
    },
    [key],
  );
  return [kept.get(key) as T, set];
}
