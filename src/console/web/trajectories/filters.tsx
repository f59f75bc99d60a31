import { useState } from 'react';
import { ENDINGS } from '../parts/badges.js';
import { Field } from '../parts/controls.js';
import { go } from '../shell/router.js';
import { useServer } from '../shell/server.js';

type Filter = Record<string, string>;

const RARE = ['environment', 'episode_id', 'parent', 'since', 'until'];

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
  const apply = (next: Filter) =>
    go('trajectories', Object.fromEntries(Object.entries(next).map(([name, value]) => [name, value.trim()])));

  const text = (name: string, label: string) => (
    <Field label={label}>
      <input
        value={filter[name] ?? ''}
        onChange={({ target }) => setFilter({ ...filter, [name]: target.value })}
      />
    </Field>
  );
  const select = (name: string, label: string, options: string[]) => (
    <Field label={label}>
      <select
        value={filter[name] ?? ''}
        onChange={({ target }) => apply({ ...filter, [name]: target.value })}
      >
        {[...new Set(['', ...options, filter[name] ?? ''])].map((option) => (
          <option key={option} value={option}>
            {option || 'any'}
          </option>
        ))}
      </select>
    </Field>
  );
  const moment = (name: string, label: string) => (
    <Field label={label}>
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
      onSubmit={(event) => (event.preventDefault(), apply(filter))}
    >
      <div className="filters">
        {select('end_reason', 'Status', Object.keys(ENDINGS))}
        {splits.length > 0 && select('split', 'Split', splits)}
        {splits.length > 0 && text('index', 'Task')}
        {text('seed', 'Seed')}
        {text('min_reward', 'Reward at least')}
        {text('max_reward', 'Reward at most')}
        <div className="row">
          <button className="primary">Filter</button>
          <button type="button" onClick={() => (setFilter({}), apply({}))}>
            Clear
          </button>
          <button type="button" className="quiet" aria-expanded={showsRare} onClick={() => setMore(!more)}>
            More
          </button>
        </div>
      </div>
      {showsRare && (
        <div className="filters">
          {text('environment', 'Environment')}
          {text('episode_id', 'Episode id')}
          {text('parent', 'Forks of trajectory')}
          {moment('since', 'Started from')}
          {moment('until', 'Started before')}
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
