import { useMemo } from 'react';
import type { Fields } from '../../../protocol/wire.js';
import { useJob } from '../api/hooks.js';
import { storage, useKept } from '../api/storage.js';
import { valueOf, type Draft } from '../form/drafts.js';
import { SchemaForm } from '../form/schema-form.js';
import { slotOf, without } from '../form/slots.js';
import { Field, OptionList } from '../parts/controls.js';
import { Failure, Notice } from '../parts/states.js';
import { useServer } from '../shell/server.js';
import { TaskList, TaskPreview } from './tasks.js';
import type { Player } from './use-player.js';

/** Chooses the task, seed and options of the next episode. */
export function Setup({ player }: { player: Player }) {
  const { name, description, splits, schemas } = useServer();
  const [choice, setChoice] = useKept('setup', { split: splits[0], index: '', seed: '' });
  const [options, setOptions] = useKept<Draft>('options', {});
  const { busy, error, run } = useJob();
  const { split } = choice;
  const index = /^\d{1,9}$/.test(choice.index) ? Number(choice.index) : undefined;
  const unfinished = storage.get('unfinished');
  const slot = useMemo(() => {
    const added = ['seed', 'episode_id', ...(splits.length > 0 ? ['split', 'index', 'task'] : [])];
    const own = without((name) => added.includes(name));
    return slotOf(schemas.reset, (each) => ({ ...own(each), additionalProperties: false }));
  }, [schemas, splits]);
  const hasOptions = slot.ways.some((way) => way.kind === 'object' && way.members.length > 0);

  const start = async () => {
    if (choice.index !== '' && index === undefined)
      throw new Error('A task is a whole number, counted from 0.');
    if (!/^\d*$/.test(choice.seed)) throw new Error('A seed is a whole number from 0 to 2^64 − 1.');
    const seed = choice.seed === '' ? undefined : BigInt(choice.seed);
    await player.start({
      ...(valueOf(slot, options) as Fields),
      seed,
      ...(split !== undefined && { split, index }),
    });
  };
  const digits = (key: 'index' | 'seed', placeholder: string) => (
    <input
      inputMode="numeric"
      placeholder={placeholder}
      value={choice[key]}
      onChange={({ target }) => setChoice({ ...choice, [key]: target.value.trim() })}
    />
  );

  return (
    <div className={split === undefined ? 'page narrow' : 'page fixed'}>
      <div>
        <h1>Play {name}</h1>
        <p className="muted text">{description}</p>
      </div>
      {unfinished && (
        <Notice
          tone="info"
          action={
            <button
              aria-busy={busy}
              data-once
              onClick={() => run(() => player.start({ fork_from: unfinished }))}
            >
              Continue in a fork
            </button>
          }
        >
          This tab left an episode unfinished.
        </Notice>
      )}
      <form
        className={split === undefined ? undefined : 'columns'}

        autoComplete="off"
        onSubmit={(event) => {
          event.preventDefault();
          if (!busy) run(start);
        }}
      >
        {split !== undefined && (
          <TaskList
            key={split}
            split={split}
            chosen={index}
            onChoose={(chosen) => setChoice({ ...choice, index: String(chosen) })}
          />
        )}
        <aside className="stack">
          <section className="card stack">
            <h2>New episode</h2>
            {split !== undefined && (
              <div className="pair">
                <Field label="Split">
                  <select
                    value={split}
                    onChange={({ target }) => setChoice({ ...choice, split: target.value, index: '' })}
                  >
                    <OptionList of={splits} />
                  </select>
                </Field>
                <Field label="Task">{digits('index', 'The seed picks')}</Field>
              </div>
            )}
            <Field label="Seed">{digits('seed', 'Random')}</Field>
            {hasOptions && <SchemaForm slot={slot} draft={options} onChange={setOptions} />}
            <Failure error={error} />
            <button className="primary" aria-busy={busy} data-once>
              Start episode
            </button>
          </section>
          {split !== undefined && index !== undefined && <TaskPreview split={split} index={index} />}
        </aside>
      </form>
    </div>
  );
}
