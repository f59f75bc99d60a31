import { useState } from 'react';
import { HttpError } from '../api/http.js';
import { ENDINGS } from '../parts/badges.js';
import { Field, OptionList } from '../parts/controls.js';
import { go } from '../shell/router.js';
import { useServer } from '../shell/server.js';
import { withTask } from './task-name.js';

type Filter = Record<string, string>;

const LABELS = {
  id: 'Id',
  run: 'Run',
  end_reason: 'Status',
  split: 'Split',
  index: 'Task',
  task: 'Task',
  seed: 'Seed',
  min_reward: 'Reward at least',
  max_reward: 'Reward at most',
  environment: 'Environment',
  group: 'Group',
  scored: 'Counts in a mean',
  tool_errors: 'Has tool errors',
  replaced: 'Replaced by a later attempt',
  episode_id: 'Episode id',
  parent: 'Forks of trajectory',
  since: 'Started from',
  until: 'Started before',
  mode: 'Mode',
  caller: 'Caller',
  tool: 'Called tool',
};
type Name = keyof typeof LABELS;
const NAMES = Object.keys(LABELS) as Name[];
const RARE = NAMES.slice(NAMES.indexOf('environment'));

const TAKES: Partial<Record<Name, string>> = {
  id: "the start or the end of a trajectory's id",
  end_reason: 'one of those listed',
  index: 'a whole number',
  seed: 'a whole number, with no sign or leading 0',
  min_reward: 'a number, such as 0.5',
  max_reward: 'a number, such as 0.5',
  environment: "an environment's name",
  task: 'a number, or a name such as train/12 or seed:7',
  scored: 'true or false',
  tool_errors: 'true or false',
  replaced: 'true or false',
  parent: "a trajectory's whole id",
  since: 'a date or a time',
  until: 'a date or a time',
  mode: 'simulation or production',
};

/** A refused filter, in the words of the form. */
export function explained(error?: Error): Error | undefined {
  if (!(error instanceof HttpError) || error.issues.length === 0) return error;
  const sentences = error.issues.map(({ loc }) => {
    const name = NAMES.find((each) => each === loc.at(-1));
    return name && TAKES[name]
      ? `"${LABELS[name]}" takes ${TAKES[name]}.`
      : `The list can't use "${loc.at(-1)}" as the address has it. Clear removes it.`;
  });
  return new Error([...new Set(sentences)].join(' '));
}

/** Names that users gave, of which a space at either end is a part. */
const EXACT = ['run', 'group', 'split', 'episode_id', 'caller'];

/** A filter without the spaces around its values, except in the fields of `kept`. */
export function trimmed(filter: Filter, kept: string[] = []): Filter {
  return Object.fromEntries(
    Object.entries(filter).map(([name, value]) => [name, kept.includes(name) ? value : value.trim()]),
  );
}

/** The names are those of `GET /trajectories`, and the address holds them, so a filtered list can be shared. */
export function Filters({ applied }: { applied: Filter }) {
  const { splits } = useServer();
  const [filter, setFilter] = useState(applied);
  const [seen, setSeen] = useState(applied);
  if (seen !== applied) {
    setSeen(applied);
    setFilter(applied);
  }
  const [more, setMore] = useState(false);
  const showsRare = more || RARE.some((name) => applied[name]);
  const apply = (next: Filter) => go('trajectories', trimmed(withTask(next, splits), EXACT));

  const text = (name: Name) => (
    <Field label={LABELS[name]}>
      <input
        value={filter[name] ?? ''}
        onChange={({ target }) => setFilter({ ...filter, [name]: target.value })}
      />
    </Field>
  );
  const select = (name: Name, options: string[]) => (
    <Field label={LABELS[name]}>
      <select
        value={filter[name] ?? ''}
        onChange={({ target }) => apply({ ...filter, [name]: target.value })}
      >
        <OptionList of={['', ...options, filter[name] ?? '']} blank="any" />
      </select>
    </Field>
  );
  const moment = (name: Name) => (
    <Field label={LABELS[name]}>
      <input
        type="datetime-local"
        value={toLocal(filter[name])}
        onChange={({ target: { value } }) =>
          setFilter({ ...filter, [name]: value && new Date(value).toISOString() })
        }
      />
    </Field>
  );

  return (
    <form
      className="card stack"
      role="search"
      autoComplete="off"
      onSubmit={(event) => {
        event.preventDefault();
        apply(filter);
      }}
    >
      <div className="filters">
        {text('id')}
        {text('run')}
        {select('end_reason', Object.keys(ENDINGS))}
        {(splits.length > 0 || applied.split) && select('split', splits)}
        <Field label={LABELS.task}>
          <input
            value={filter.task || filter.index || ''}
            onChange={({ target }) => setFilter({ ...filter, index: '', task: target.value })}
          />
        </Field>
        {text('seed')}
        {text('min_reward')}
        {text('max_reward')}
        <div className="row">
          <button className="primary">Filter</button>
          <button
            type="button"
            onClick={() => {
              setFilter({});
              apply({});
            }}
          >
            Clear
          </button>
          <button type="button" className="quiet" aria-expanded={showsRare} onClick={() => setMore(!more)}>
            More
          </button>
        </div>
      </div>
      {showsRare && (
        <div className="filters rare">
          {text('environment')}
          {text('group')}
          {select('scored', ['true', 'false'])}
          {select('tool_errors', ['true', 'false'])}
          {select('replaced', ['true', 'false'])}
          {text('episode_id')}
          {text('parent')}
          {moment('since')}
          {moment('until')}
          {select('mode', ['simulation', 'production'])}
          {text('caller')}
          {text('tool')}
        </div>
      )}
    </form>
  );
}

/** The input shows local time, and the server takes UTC. */
function toLocal(iso = ''): string {
  const date = new Date(iso);
  if (Number.isNaN(date.getTime())) return '';
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
