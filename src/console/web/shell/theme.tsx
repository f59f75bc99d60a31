import { useSyncExternalStore } from 'react';
import { preferences } from '../api/storage.js';

const system = matchMedia('(prefers-color-scheme: dark)');
const changes = new EventTarget();

function apply(): void {
  document.documentElement.dataset.theme = preferences.get('theme') ?? (system.matches ? 'dark' : 'light');
  changes.dispatchEvent(new Event('change'));
}

/** The theme is the system's until someone picks one. */
export function followTheme(): void {
  system.addEventListener('change', apply);
  addEventListener('storage', apply);
  apply();
}

function subscribe(changed: () => void) {
  changes.addEventListener('change', changed);
  return () => changes.removeEventListener('change', changed);
}

/** The theme that is applied, so that whoever reads a colour gets that theme's. */
export const useTheme = () => useSyncExternalStore(subscribe, () => document.documentElement.dataset.theme);

export function ThemeSwitch() {
  const other = useTheme() === 'dark' ? 'light' : 'dark';
  return (
    <button
      className="quiet"
      onClick={() => {
        preferences.set('theme', other);
        apply();
      }}
    >
      {other === 'dark' ? 'Dark' : 'Light'} theme
    </button>
  );
}
