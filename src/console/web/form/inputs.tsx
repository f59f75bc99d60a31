import type { KeyboardEvent } from 'react';
import { toText } from '../api/json.js';
import { zone } from '../parts/format.js';
import { leafOf } from './drafts.js';
import type { Way } from './slots.js';
import { MOMENTS } from './typed.js';

/** A schema doesn't say which texts have several lines, so Enter sends only a field that is named as a short one. */
const ONE_LINE = /(^|[._-])(id|name|email|zip|key|path|url|message)s?(\[\d+])?$/i;

interface Props {
  id?: string;
  name: string;
  way: Way;
  text: string;
  placeholder?: string;
  rows?: number;
  onChange: (text: string) => void;
}

/** The input for a value with no parts. None is of the browser's typed kinds, which drop or change what is typed. */
export function Input({ id, name, way, text, placeholder, rows, onChange }: Props) {
  const shared = {
    id,
    name,
    value: text,
    spellCheck: false,
    autoCapitalize: 'off',
    'aria-invalid': !isReadable(way, text),
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  switch (way.kind) {
    case 'constant':
      return <code className="literal">{way.label}</code>;
    case 'boolean':
      return (
        <input
          type="checkbox"
          id={id}
          name={name}
          checked={text === 'true'}
          onChange={({ target }) => onChange(String(target.checked))}
        />
      );
    case 'choice': {
      const areWords = way.values.every((each) => typeof each === 'string' && /^\S+( \S+)*$/.test(each));
      return (
        <select {...shared}>
          <option value="">{placeholder}</option>
          {way.values.map((each, at) => (
            <option key={at} value={toText(each)}>
              {areWords ? String(each) : toText(each)}
            </option>
          ))}
        </select>
      );
    }
    case 'json':
      return <textarea {...shared} className="json" rows={rows ?? 2} placeholder={placeholder ?? 'JSON'} />;
    case 'text':
      // Any text may be a file or a program, whose line breaks an `input` would drop.
      return (
        <textarea
          {...shared}
          className="growing"
          rows={Math.min(12, text.split('\n').length)}
          placeholder={placeholder}
          onKeyDown={(event) => sendOnEnter(event, ONE_LINE.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, '_')))}
        />
      );
    case 'date':
    case 'time':
      return (
        <>
          <input {...shared} placeholder={placeholder ?? MOMENTS[way.kind].example} />
          {way.kind === 'time' && (
            <p className="note">End it with its zone: Z is UTC, and yours is {zone()}.</p>
          )}
        </>
      );
    default:
      return <input {...shared} placeholder={placeholder ?? 'number'} />;
  }
}

function isReadable(way: Way, text: string): boolean {
  try {
    leafOf(way, text);
    return true;
  } catch {
    return false;
  }
}

function sendOnEnter(event: KeyboardEvent<HTMLTextAreaElement>, isOneLine: boolean): void {
  const sends = event.ctrlKey || event.metaKey || (isOneLine && !event.shiftKey);
  if (event.key !== 'Enter' || !sends || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) event.currentTarget.form?.requestSubmit();
}
