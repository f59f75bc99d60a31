import { useEffect, useRef, useState, type KeyboardEvent } from 'react';
import type { Fields } from '../../../protocol/wire.js';
import { useJob } from '../api/hooks.js';
import { Input } from '../form/inputs.js';
import { SchemaForm } from '../form/schema-form.js';
import { AS_JSON } from '../form/slots.js';
import { Badge } from '../parts/badges.js';
import { Choice, Field, OptionList } from '../parts/controls.js';
import { Failure } from '../parts/states.js';
import { Value } from '../parts/value.js';
import { useServer } from '../shell/server.js';
import { MESSAGE, TYPED, type ActionDraft } from './use-draft.js';
import type { Player } from './use-player.js';

interface Props {
  draft: ActionDraft;
  player: Player;
  /** Called as a command begins, after which an earlier failure is out of date. */
  onCommand: () => void;
}

export function Composer({ draft, player, onCommand }: Props) {
  const { names, name, tool, json } = draft;
  const [answer, setAnswer] = useState<Fields>();
  const sending = useJob();
  const { busy, error } = sending;
  const finishing = useJob();
  const switching = useJob();
  const form = useRef<HTMLFormElement>(null);
  const hasTools = names.some((each) => each !== TYPED);
  const isShared = useServer().tools.some((each) => each.name === name && each.modes.includes('production'));
  useEffect(
    () =>
      form.current
        ?.querySelector<HTMLElement>('select, textarea, .slot input')
        ?.focus({ preventScroll: true }),
    [],
  );

  const begin = (job: typeof sending, command: () => unknown) => {
    for (const each of [sending, finishing, switching]) each.clear();
    onCommand();
    job.run(command);
  };
  const send = async () => {
    setAnswer(undefined);
    setAnswer(await player.act(draft.action()));
    // What was said is not said again.
    if (name === MESSAGE && json === undefined) draft.setForm({});
  };
  const shortcut = (event: KeyboardEvent<HTMLFormElement>) => {
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) event.currentTarget.requestSubmit();
  };

  return (
    <form
      ref={form}
      className="card stack composer"
      aria-label="Action"
      autoComplete="off"
      onKeyDown={shortcut}
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy && !finishing.busy) begin(sending, send);
      }}
    >
      <div className="row spread">
        <h2>Action</h2>
        <Choice
          label="Editor"
          options={['Form', 'JSON']}
          value={json === undefined ? 'Form' : 'JSON'}
          onChange={(editor) => begin(switching, editor === 'JSON' ? draft.toJson : draft.toForm)}
        />
      </div>
      {json !== undefined ? (
        <Field label="Action as JSON">
          <Input name="action" way={AS_JSON} rows={10} text={json} onChange={draft.setJson} />
        </Field>
      ) : (
        <>
          {hasTools && (
            <Field label="Tool">
              <select value={name} onChange={({ target }) => draft.choose(target.value)}>
                <OptionList of={names} />
              </select>
            </Field>
          )}
          {tool && (
            <div className="muted">
              <Value of={tool.description} /> {!isShared && <Badge tone="info">simulation only</Badge>}
            </div>
          )}
          <SchemaForm key={name} slot={draft.slot} draft={draft.form} onChange={draft.setForm} />
        </>
      )}
      <div className="send stack">
        <Failure error={switching.error ?? finishing.error ?? error} />
        <div className="row">
          <button className="primary" aria-busy={busy} data-once>
            {json !== undefined || name === TYPED ? 'Send action' : tool ? 'Call tool' : 'Send message'}
          </button>
          <kbd>Ctrl+Enter</kbd>
          {hasTools && (
            <button
              type="button"
              title="End the episode, and have it scored"
              aria-busy={finishing.busy}
              data-once
              onClick={() => finishing.busy || begin(finishing, player.finish)}
            >
              {finishing.busy && busy ? 'Finishing after this call…' : 'Finish episode'}
            </button>
          )}
        </div>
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
