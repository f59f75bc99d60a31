import { useId, type ReactNode } from 'react';
import { gist } from '../parts/format.js';
import { Boundary } from '../parts/states.js';
import { chosenWay, fitted, isNested, itemSlot, itemsOf, memberPath, wayAt, type Draft } from './drafts.js';
import { Input } from './inputs.js';
import { AS_JSON, type Slot, type Way } from './slots.js';

interface Props {
  slot: Slot;
  draft: Draft;
  onChange: (draft: Draft) => void;
}

/** The inputs for a JSON Schema. It goes inside a form of the caller's. */
export function SchemaForm(props: Props) {
  return (
    <Boundary hint="Send it as JSON instead.">
      <div className="schema-form">
        <SlotField {...props} path="" required />
      </div>
    </Boundary>
  );
}

interface FieldProps extends Props {
  path: string;
  /** The outermost value has none. */
  label?: string;
  required: boolean;
  /** Stands in the label's row. */
  tools?: ReactNode;
}

const isTyped = ({ kind }: Way) => ['text', 'number', 'date', 'time', 'json'].includes(kind);

function SlotField({ slot, draft, onChange, path, label, required, tools }: FieldProps) {
  const id = useId();
  const { ways, notes, preset } = slot;
  const chosen = chosenWay(slot, draft, required);
  const usual = fitted(slot, preset);
  // While nothing is sent, an input stands ready, and shows the default.
  const ready = [usual?.way ?? 0, ...ways.keys()].find((at) => wayAt(slot, at).kind !== 'constant') ?? 0;
  const shown = chosen ?? (required || isNested(wayAt(slot, ready)) ? undefined : ready);
  const way = shown === undefined ? undefined : wayAt(slot, shown);
  const offered = chosen === ways.length ? [...ways, AS_JSON] : ways;
  const unsent = required ? 'choose…' : preset === undefined ? 'not sent' : 'default';
  const { key } = draft;

  const choose = (at: number | undefined) => {
    if (at === undefined) return onChange({ key });
    // A text that was typed as one kind is often meant as the other.
    if (draft.text && way && isTyped(way) && isTyped(wayAt(slot, at))) return onChange({ ...draft, way: at });
    onChange({ ...(usual?.way === at && usual), key, way: at });
  };
  // To erase an optional field is to send nothing, unless the server would then put a default in place of "".
  const unsetsWhenBlank = !required && shown === ready && !(way?.kind === 'text' && preset !== undefined);
  const type = (text: string) =>
    onChange(text === '' && unsetsWhenBlank ? { key } : { key, way: shown, text });

  return (
    <div
      className={way?.kind === 'boolean' ? 'slot box' : 'slot'}
      role="group"
      aria-label={path ? `Field ${path}` : undefined}
    >
      <div className="slot-head">
        {label !== undefined && <label htmlFor={id}>{label}</label>}
        {tools}
        {(offered.length > 1 || !required) && (
          <select
            name={`${path}:kind`}
            aria-label={`Kind of ${path || 'input'}`}
            value={chosen === undefined ? '' : `#${chosen}`}
            onChange={({ target: { value } }) => choose(value ? Number(value.slice(1)) : undefined)}
          >
            {(!required || chosen === undefined) && <option value="">{unsent}</option>}
            {offered.map(({ label }, at) => (
              <option key={at} value={`#${at}`}>
                {label}
              </option>
            ))}
          </select>
        )}
      </div>
      {label !== undefined && notes.length > 0 && <p className="note">{notes.join('\n')}</p>}
      {way?.limits && <p className="note limits">{way.limits}</p>}
      {!way && preset !== undefined && <p className="note">Default: {gist(preset)}</p>}
      {way && isNested(way) && (
        <Parts way={way} path={path} draft={draft} onChange={(next) => onChange({ ...next, way: shown })} />
      )}
      {way && !isNested(way) && !(way.kind === 'constant' && (offered.length > 1 || !required)) && (
        <Input
          id={id}
          name={path}
          way={way}
          text={draft.text ?? (chosen === undefined && way.kind === 'boolean' ? String(preset) : '')}
          placeholder={chosen === undefined && preset !== undefined ? `default: ${gist(preset)}` : undefined}
          onChange={type}
        />
      )}
    </div>
  );
}

/** An object's members and further entries, or a list's items. */
function Parts({ way, path, draft, onChange }: Omit<Props, 'slot'> & { way: Way; path: string }) {
  if (way.kind !== 'object' && way.kind !== 'list') return null;
  const items = itemsOf(way, draft);
  const fixed = way.kind === 'list' ? way.first.length : 0;
  const setItems = (next: Draft[]) => onChange({ ...draft, items: next });
  const canRemove = (at: number) =>
    at >= fixed || (way.kind === 'list' && at >= way.least && at === items.length - 1);
  return (
    <div className="parts">
      {way.kind === 'object' &&
        way.members.map(({ name, slot, required }) => (
          <SlotField
            key={name}
            slot={slot}
            required={required}
            label={name}
            path={memberPath(path, name)}
            draft={draft.members?.get(name) ?? {}}
            onChange={(next) => onChange({ ...draft, members: new Map(draft.members).set(name, next) })}
          />
        ))}
      {items.map((item, at) => (
        <SlotField
          key={at}
          slot={itemSlot(way, at)}
          required
          label={way.kind === 'list' ? `[${at}]` : 'entry'}
          path={`${path}[${at}]`}
          draft={item}
          onChange={(next) => setItems(items.with(at, next))}
          tools={
            <>
              {way.kind === 'object' && (
                <input
                  name={`${path}[${at}]:key`}
                  aria-label={`Key of ${path}[${at}]`}
                  placeholder="key"
                  spellCheck={false}
                  autoCapitalize="off"
                  value={item.key ?? ''}
                  onChange={({ target }) => setItems(items.with(at, { ...item, key: target.value }))}
                />
              )}
              {canRemove(at) && (
                <button
                  type="button"
                  className="quiet small"
                  aria-label={`Remove ${path}[${at}]`}
                  onClick={() => setItems(items.toSpliced(at, 1))}
                >
                  Remove
                </button>
              )}
            </>
          }
        />
      ))}
      {(way.rest || items.length < fixed) && (
        <button
          type="button"
          className="small"
          name={`${path}:add`}
          aria-label={`Add to ${path || 'the input'}`}
          onClick={() => setItems([...items, {}])}
        >
          + Add
        </button>
      )}
    </div>
  );
}
