import { cloneElement, useEffect, useId, useState, type ReactElement } from 'react';
import { amount } from './format.js';

export function Field({ label, children }: { label: string; children: ReactElement<{ id?: string }> }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id })}
    </div>
  );
}

/** The options of a `select`, each once. `blank` is the text of the empty one. */
export function OptionList({ of, blank }: { of: string[]; blank?: string }) {
  return [...new Set(of)].map((each) => (
    <option key={each} value={each}>
      {each || blank}
    </option>
  ));
}

interface ChoiceProps<T> {
  label: string;
  options: readonly T[];
  value: T;
  onChange: (value: T) => void;
}

/** A row of radio buttons, drawn as one control. */
export function Choice<T extends string>({ label, options, value, onChange }: ChoiceProps<T>) {
  const name = useId();
  return (
    <div className="choice" role="radiogroup" aria-label={label}>
      {options.map((option) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {option}
        </label>
      ))}
    </div>
  );
}

interface PagerProps {
  total: number;
  size: number;
  page: number;
  onChange: (page: number) => void;
  /** The number that the item at a position goes by. By default they count from 1. */
  numberAt?: (position: number) => number;
}

export function Pager({ total, size, page, onChange, numberAt = (position) => position + 1 }: PagerProps) {
  const pages = Math.ceil(total / size);
  if (pages <= 1) return null;
  const range = (each: number) =>
    `${amount(numberAt(each * size))} to ${amount(numberAt(Math.min(total, (each + 1) * size) - 1))}`;
  return (
    <div className="row pager">
      <button
        type="button"
        aria-label="Previous page"
        aria-disabled={page === 0}
        onClick={() => onChange(Math.max(0, page - 1))}
      >
        ‹
      </button>
      <select aria-label="Page" value={page} onChange={({ target }) => onChange(Number(target.value))}>
        {Array.from({ length: pages }, (_, each) => (
          <option key={each} value={each}>
            {range(each)}
          </option>
        ))}
      </select>
      <button
        type="button"
        aria-label="Next page"
        aria-disabled={page === pages - 1}
        onClick={() => onChange(Math.min(pages - 1, page + 1))}
      >
        ›
      </button>
    </div>
  );
}

/** The items of the page in view, and the props of the `Pager` that turns it. */
export function usePage<Item>(items: Item[], size: number): [Item[], PagerProps] {
  const [chosen, onChange] = useState(0);
  const page = Math.max(0, Math.min(chosen, Math.ceil(items.length / size) - 1));
  return [items.slice(page * size, (page + 1) * size), { total: items.length, size, page, onChange }];
}

export function CopyButton({ text, label = 'Copy' }: { text: string; label?: string }) {
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(setOutcome, 1500, undefined);
    return () => clearTimeout(timer);
  }, [outcome]);
  const report = () =>
    copy(text).then(
      () => setOutcome('Copied'),
      () => setOutcome('Not copied'),
    );
  return (
    <button type="button" aria-live="polite" onClick={() => void report()}>
      {outcome ?? label}
    </button>
  );
}

async function copy(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // Plain HTTP to another host has no clipboard API.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill);
  const copied = document.execCommand('copy');
  document.removeEventListener('copy', fill);
  if (!copied) throw new Error('The browser refused.');
}
