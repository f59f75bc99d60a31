import type { Fields } from '../../../protocol/wire.js';

type Titles = Record<'insert' | 'update' | 'delete', string>;

const titlesOf = (thing: string): Titles => ({
  insert: `A new ${thing}`,
  update: `A change to a ${thing}`,
  delete: `The removal of a ${thing}`,
});

/** These tables are not a database's, so their rows are named for what they stand for. */
const SPECIAL = new Map<string, Partial<Titles>>([
  ['@mail', { insert: 'A mail' }],
  ['@http', { insert: 'A request to an outside service' }],
  ['@files', titlesOf('file')],
  ['@redis', titlesOf('Redis key')],
  ['@jobs', titlesOf('queued job')],
  ['@schema', titlesOf("part of the database's schema")],
]);

/** Names a change in words that fit whether or not it was made. */
export function titleOf(table: string, kind: keyof Titles, row: Fields): string {
  if (table === '@answer') return row.kind === 'decline' ? 'Declining the request' : 'An answer';
  return SPECIAL.get(table)?.[kind] ?? titlesOf(`row in ${table}`)[kind];
}

/** A row's columns, without the one that its title has said already. */
export function columnsBesideTitle(table: string, row: Fields): [string, unknown][] {
  return Object.entries(row).filter(([column]) => table !== '@answer' || column !== 'kind');
}
