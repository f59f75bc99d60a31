import type { KeyboardEvent } from 'react';
import { OptionList } from '../parts/controls.js';
import { link } from './router.js';
import { consoleOf, useServer } from './server.js';

const MOVES = /^(Arrow\w+|Page\w+|Home|End|\S)$/u;

/** On a closed menu these keys would choose at once, and a choice ends the episode. So they open it. */
function openOnMove(event: KeyboardEvent<HTMLSelectElement>): void {
  const { key, altKey, ctrlKey, metaKey, currentTarget: menu } = event;
  if (!MOVES.test(key) || altKey || ctrlKey || metaKey) return;
  event.preventDefault();
  // Safari lacks this, and opens the menu with Space.
  if ('showPicker' in HTMLSelectElement.prototype) menu.showPicker();
}

/** Leads to the same view in another of the server's environments. */
export function EnvironmentMenu({ view }: { view: string }) {
  const { name, environments } = useServer();
  return (
    <select
      aria-label="Environment in use"
      value={name}
      onKeyDown={openOnMove}
      onChange={({ target }) => location.assign(consoleOf(target.value, link(view)))}
    >
      <OptionList of={environments} />
    </select>
  );
}
