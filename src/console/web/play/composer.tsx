import { useEffect, useMemo, useRef, useState, type KeyboardEvent } from 'react';
import { isFields, type Fields } from '../../../protocol/wire.js';
import { useJob } from '../api/hooks.js';
import { useKept } from '../api/storage.js';
import { allJsonParses, JsonInput } from '../form/json-input.js';
import { SchemaForm, withBlanks, without } from '../form/schema-form.js';
import { Badge } from '../parts/badges.js';
import { Choice, Field } from '../parts/controls.js';
import { Failure } from '../parts/states.js';
import { Value } from '../parts/value.js';
import { useServer } from '../shell/server.js';
import type { Player } from './use-player.js';

/** No tool can have these names. */
const TYPED = '(typed action)';
const MESSAGE = '(message to the harness)';
const MESSAGE_SCHEMA = { type: 'object', properties: { message: { type: 'string' } }, required: ['message'] };
const NOTHING: Fields = {};

/** The action being written. Each tool keeps its own arguments. */
export function useDraft() {
  const { name: environment, tools: all, typed, schemas, harness } = useServer();
  const tools = all.filter(({ modes }) => modes.includes('simulation'));
  const names = [...(harness ? [MESSAGE] : []), ...(typed ? [TYPED] : []), ...tools.map(({ name }) => name)];
  const [wanted, choose] = useKept(`${environment} tool`, '');
  const name = names.includes(wanted) ? wanted : (names[0] ?? TYPED);
  const [byTool, setByTool] = useKept(`${environment} arguments`, new Map<string, Fields>());
  const values = byTool.get(name) ?? NOTHING;
  const setValues = (next: Fields, of = name) => setByTool(new Map(byTool).set(of, next));
  const tool = tools.find((each) => each.name === name);
  const schema = useMemo(() => {
    if (name === MESSAGE) return MESSAGE_SCHEMA;
    // With a harness, the published action is the environment's own or a message.
    const { anyOf, ...outer } = schemas.action;
    const own = harness ? { ...outer, ...(anyOf as Fields[])[0] } : schemas.action;
    return tool?.input_schema ?? without(own, 'metadata');
  }, [name, tool, schemas, harness]);
  const filled = withBlanks(schema, values);
  const action: Fields = tool ? { type: 'call_tool', tool_name: name, arguments: filled } : filled;
  const shared = all.some((each) => each.name === name && each.modes.includes('production'));
  return { names, name, choose, tool, shared, schema, values, setValues, action };
}

export function Composer({ draft, act }: { draft: ReturnType<typeof useDraft>; act: Player['act'] }) {
  const { names, name, tool, schema } = draft;
  const [editor, setEditor] = useState<'Form' | 'JSON'>('Form');
  const [raw, setRaw] = useState<unknown>();
  const [answer, setAnswer] = useState<Fields>();
  const { busy, error, run } = useJob();
  const form = useRef<HTMLFormElement>(null);
  const hasTools = names.some((each) => each !== TYPED);
  useEffect(
    () =>
      form.current
        ?.querySelector<HTMLElement>('select, .rjsf :is(input, textarea)')
        ?.focus({ preventScroll: true }),
    [],
  );

  const send = (action: unknown) => {
    if (busy) return;
    run(async () => {
      if (!isFields(action)) throw new Error('An action is a JSON object.');
      setAnswer(await act(action));
      // What was said is not said again.
      if (name === MESSAGE && editor === 'Form' && 'message' in action) draft.setValues(NOTHING);
    });
  };
  const switchTo = (next: typeof editor) => {
    setEditor(next);
    if (next === 'JSON') setRaw(draft.action);
    else if (isFields(raw)) {
      const own = 'message' in raw && names.includes(MESSAGE) ? MESSAGE : TYPED;
      const wanted = typeof raw.tool_name === 'string' ? raw.tool_name : own;
      const values = wanted === own ? raw : raw.arguments;
      if (!names.includes(wanted)) return;
      draft.choose(wanted);
      if (isFields(values)) draft.setValues(values, wanted);
    }
  };
  const shortcut = ({ key, ctrlKey, metaKey }: KeyboardEvent) => key === 'Enter' && (ctrlKey || metaKey);

  return (
    <form
      ref={form}
      className="card stack"
      aria-label="Action"
      noValidate
      autoComplete="off"
      onKeyDown={(event) => shortcut(event) && (event.preventDefault(), event.currentTarget.requestSubmit())}
      onSubmit={(event) => {
        event.preventDefault();
        if (allJsonParses(event.currentTarget)) send(editor === 'JSON' ? raw : draft.action);
      }}
    >
      <div className="row spread">
        <h2>Action</h2>
        <Choice label="Editor" options={['Form', 'JSON']} value={editor} onChange={switchTo} />
      </div>
      {editor === 'JSON' ? (
        <Field label="Action as JSON">
          <JsonInput rows={10} initial={raw} onChange={setRaw} />
        </Field>
      ) : (
        <>
          {hasTools && (
            <Field label="Tool">
              <select value={name} onChange={({ target }) => draft.choose(target.value)}>
                {names.map((each) => (
                  <option key={each}>{each}</option>
                ))}
              </select>
            </Field>
          )}
          {tool && (
            <div className="muted">
              <Value of={tool.description} /> {!draft.shared && <Badge tone="info">simulation only</Badge>}
            </div>
          )}
          <SchemaForm
            key={name}
            name="action"
            schema={schema}
            value={draft.values}
            onChange={draft.setValues}
          />
        </>
      )}
      <Failure error={error} />
      <div className="row send">
        <button className="primary" aria-busy={busy}>
          {editor === 'JSON' || name === TYPED ? 'Send action' : tool ? 'Call tool' : 'Send message'}
        </button>
        <kbd>Ctrl+Enter</kbd>
        {hasTools && (
          <button
            type="button"
            title="End the episode now, and have it scored"
            onClick={() => send({ type: 'finish' })}
          >
            Finish episode
          </button>
        )}
      </div>
      {answer && (
        <div>
          <h3>Answer (not a step)</h3>
          <Value of={answer} />
        </div>
      )}
    </form>
  );
}
