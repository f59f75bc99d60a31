import { useState } from 'react';
import { messageOf } from '../../../protocol/errors.js';
import { parseExact, toText } from '../api/json.js';

interface Props {
  id?: string;
  rows: number;
  initial: unknown;
  /** Gets undefined for an empty box. Text that is not JSON is not passed on, and stops the form's submission. */
  onChange: (value: unknown) => void;
}

export function JsonInput({ id, rows, initial, onChange }: Props) {
  const [text, setText] = useState(() => toText(initial, 2));
  const [problem, setProblem] = useState('');
  const edit = (box: HTMLTextAreaElement) => {
    setText(box.value);
    let found = '';
    try {
      onChange(box.value.trim() === '' ? undefined : parseExact(box.value));
    } catch (error) {
      found = `Not JSON: ${messageOf(error)}`;
    }
    box.setCustomValidity(found);
    setProblem(found);
  };
  return (
    <>
      <textarea
        id={id}
        className="json"
        rows={rows}
        spellCheck={false}
        placeholder="JSON"
        aria-invalid={problem !== ''}
        value={text}
        onChange={({ target }) => edit(target)}
      />
      {problem && <p className="problem">{problem}</p>}
    </>
  );
}

/** Points at the first box that holds no JSON. Every other rule is the server's to check. */
export function allJsonParses(form: HTMLFormElement): boolean {
  return [...form.querySelectorAll<HTMLTextAreaElement>('textarea.json')].every((box) =>
    box.reportValidity(),
  );
}
