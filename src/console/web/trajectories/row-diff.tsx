import type { Change } from '../../../protocol/replies.js';
import { toText } from '../api/json.js';
import { Badge } from '../parts/badges.js';
import { gist } from '../parts/format.js';
import { Differs } from '../verdict/entries.js';
import type { Mark } from '../verdict/marks.js';

const TONES = { right: 'good', 'nearly right': 'warn', unwanted: 'bad' } as const;

/** Values are JSON, so that null and "null" differ. */
export function RowDiff({ of: { table, before, after }, mark }: { of: Change; mark?: Mark }) {
  const columns = Object.keys({ ...before, ...after });
  const isSame = (column: string) => before && after && toText(before[column]) === toText(after[column]);
  const same = Object.fromEntries(columns.filter(isSame).map((column) => [column, after?.[column]]));
  const changed = columns.filter((column) => !isSame(column));
  const missing = mark?.kind === 'nearly right' ? mark.missing : undefined;
  const differences = new Map(missing?.differs?.map((difference) => [difference.column, difference]));
  return (
    <div className="diff">
      <div className="row">
        <strong className="mono">{table}</strong>
        <Badge tone={!before ? 'good' : !after ? 'bad' : 'warn'}>
          {!before ? 'inserted' : !after ? 'deleted' : 'updated'}
        </Badge>
        <span className="clip muted" title={toText(same)}>
          {gist(same)}
        </span>
        {mark && (
          <span className="mark">
            <Badge tone={TONES[mark.kind]}>{mark.kind}</Badge>
          </span>
        )}
      </div>
      {/* A column may be wrong because it didn't change, and then it has no lines of its own. */}
      {[...new Set([...changed, ...differences.keys()])].map((column) => {
        const difference = differences.get(column);
        const hasChanged = changed.includes(column);
        return (
          <div key={column} className={difference && 'marked'}>
            {hasChanged && before && <del className="bad">{`− ${column}: ${toText(before[column])}`}</del>}
            {hasChanged && after && <ins className="good">{`+ ${column}: ${toText(after[column])}`}</ins>}
            {missing && difference && <Differs of={difference} from={missing} />}
          </div>
        );
      })}
    </div>
  );
}
