import type { FormEvent } from 'react';
import { HttpError } from '../api/http.js';
import { Field, OptionList } from '../parts/controls.js';
import { Failure, RecordingOff } from '../parts/states.js';
import { go } from '../shell/router.js';
import { useServer } from '../shell/server.js';

interface Props {
  path: string;
  query: Record<string, string>;
  takesPass?: boolean;
}

/** What narrows or groups the figures. The address holds it. */
export function Options({ path, query, takesPass }: Props) {
  const { splits } = useServer();
  const apply = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const entered = [...new FormData(event.currentTarget)] as [string, string][];
    go(path, { ...query, ...Object.fromEntries(entered) });
  };
  return (
    <form className="filters options" autoComplete="off" key={JSON.stringify(query)} onSubmit={apply}>
      {(splits.length > 1 || query.split) && (
        <Field label="Split">
          <select
            name="split"
            defaultValue={query.split}
            onChange={({ target }) => target.form?.requestSubmit()}
          >
            <OptionList of={['', ...splits, query.split ?? '']} blank="any" />
          </select>
        </Field>
      )}
      <Field label="By task field">
        <input name="by" defaultValue={query.by} />
      </Field>
      {takesPass && (
        <Field label="Pass mark">
          <input name="pass" placeholder="1" defaultValue={query.pass} />
        </Field>
      )}
      <button>Apply</button>
    </form>
  );
}

/** Why there are no figures, or no fresh ones. */
export function NoFigures({ error, retry }: { error?: Error; retry: () => unknown }) {
  if (!(error instanceof HttpError)) return <Failure error={error} retry={retry} />;
  if (error.status === 501) return <RecordingOff />;
  if (error.issues.some(({ loc }) => loc.includes('pass')))
    return <Failure error={new Error('"Pass mark" takes a number, such as 0.5.')} />;
  return <Failure error={error} retry={error.status >= 400 && error.status < 500 ? undefined : retry} />;
}
