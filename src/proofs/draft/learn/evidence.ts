import { changedColumns } from '../../../authoring/changes/counted.js';
import { valueAt } from '../../../authoring/schemas/schema.js';
import { toJson } from '../../../protocol/json.js';
import type { Change } from '../../../protocol/replies.js';
import { isFields } from '../../../protocol/wire.js';
import { keyNamesOf, type Keys } from '../../effects.js';
import { leavesIn } from '../../moves.js';
import { folded, type Scalar } from '../fields.js';
import { isAlike, nounOf, wordsOf } from '../words.js';
import { keyNameIn, type Catalog, type Row } from './catalog.js';
import type { Write } from './write.js';

const LOG = /^(activity|audit|history|logs?|revisions?|events?)$/;
/** How deep in a result a new row may be wrapped. */
const MAX_WRAPPERS = 2;

const isNumber = (key: Scalar) => /^\d+$/.test(String(key));

/** What the changes of one trial say about the call that made them. */
export class Evidence {
  constructor(
    private readonly changes: Change[],
    private readonly catalog: Catalog,
    private readonly keys: Keys,
  ) {}

  /** Whether the call was only noted, as when it set a value that was there before. */
  get isOnlyLogged(): boolean {
    return this.changes.every(
      ({ before, table }) => !before && wordsOf(table).some((word) => LOG.test(word)),
    );
  }

  get hasNewRows(): boolean {
    return this.changes.some(({ before }) => !before);
  }

  shows(value: Scalar, changes = this.changes): boolean {
    const written = changes.map((change) => {
      const columns =
        change.before && change.after ? changedColumns(change) : Object.keys(change.after ?? {});
      return columns.map((column) => change.after?.[column]);
    });
    return folded(toJson(written)).includes(folded(toJson(value).replace(/^"|"$/g, '')));
  }

  /** Whether a changed row is `row`, or refers to it. */
  concerns(row: Row): boolean {
    return this.changes.some((change) =>
      leavesIn(change.after ?? change.before).some(([[column = ''], value]) => {
        const parts = String(value).split(/[\s/,:"]+/);
        return parts.includes(String(row.key)) && this.mayHold(this.ownerOf(change, column), row);
      }),
    );
  }

  /** The change to `row` itself. */
  changeTo(row: Row): Change | undefined {
    return this.changes.find(
      (change) => change.before && this.hasKey(change, row.key) && this.mayHold(change.table, row),
    );
  }

  /** The new row whose key `result` has. `noun` is what the tool's name says that it makes. */
  createdBy(result: unknown, noun: string): Write['created'] {
    const paths = leavesIn(result).map(([path]) => path.slice(0, -1));
    for (const path of paths.filter(({ length }) => length <= MAX_WRAPPERS)) {
      const fields = valueAt(result, path);
      const keyName = isFields(fields) && keyNameIn(fields, noun);
      if (!keyName) continue;
      const inserts = this.changes.filter((change) => !change.before && this.hasKey(change, fields[keyName]));
      const tables = inserts.map(({ table }) => nounOf(table));
      const name = tables.some((table) => isAlike(table, noun)) ? noun : tables[0];
      if (name === undefined) continue;
      const { entities } = this.catalog;
      const entity =
        entities.find((each) => each === name) ?? entities.find((each) => isAlike(each, name)) ?? name;
      // A row that joins two others has their keys in its own.
      if (this.catalog.find(entity, fields[keyName])) continue;
      return { entity, path: [...path, keyName] };
    }
    return undefined;
  }

  private hasKey(change: Change, key: unknown): boolean {
    const row = change.before ?? change.after;
    return keyNamesOf(change, this.keys).some((name) => String(row?.[name]) === String(key));
  }

  /** The name of what a column's keys belong to: the table that it refers to, its own table, or else its own name. */
  private ownerOf(change: Change, column: string): string {
    const referred = this.keys.keysOf(change.table)?.references[column];
    return referred ?? (keyNamesOf(change, this.keys).includes(column) ? change.table : column);
  }

  /** Numbers repeat from table to table. So one doesn't count in a place that is named for another entity. */
  private mayHold(place: string, { key, entity }: Row): boolean {
    const noun = nounOf(place);
    return (
      !isNumber(key) || isAlike(noun, entity) || !this.catalog.entities.some((each) => isAlike(noun, each))
    );
  }
}
