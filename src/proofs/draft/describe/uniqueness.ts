// Which conditions tell rows from all others.
import { addTo } from '../../../authoring/changes/rows.js';
import type { Fields } from '../../../protocol/wire.js';
import { folded, isLabel } from '../fields.js';
import type { Catalog, Row, Sighting } from '../learn/catalog.js';
import { spoken } from '../words.js';
import type { Condition, Group } from './selection.js';

export class Namesakes {
  /** For each entity, field and value, the rows that have it. */
  private readonly namesakes = new Map<string, Row[]>();

  constructor(private readonly catalog: Catalog) {
    for (const row of catalog.entities.flatMap((entity) => catalog.rowsOf(entity)))
      for (const [field, value] of Object.entries(row.fields))
        addTo(this.namesakes, namesakeKey(row.entity, field, value), row);
  }

  /** Whether another read has shown a row that the words fit and the list lacks, such as an archived namesake. */
  hasRivals({ entity, filters, conditions, of, members }: Group): boolean {
    const shown = (members[0] as Sighting).fields;
    const checkable = filters.flatMap(({ field, value }) => {
      const own = Object.keys(shown).find((name) => spoken(name) === spoken(field));
      return own === undefined ? [] : { field: own, value };
    });
    const all = [...conditions, ...checkable];
    // A search may find more or less than its words say.
    if (
      checkable.some(({ field, value }) =>
        members.some(({ fields }) => folded(fields[field]) !== folded(value)),
      )
    )
      return true;
    if (of || checkable.length < filters.length) return false;
    const candidates = all[0]
      ? (this.namesakes.get(namesakeKey(entity, all[0].field, all[0].value)) ?? [])
      : this.catalog.rowsOf(entity);
    const own = new Set(members.map(({ row }) => row));
    return candidates.some((row) => !own.has(row) && fits(row.fields, all));
  }
}

const namesakeKey = (entity: string, field: string, value: unknown) => `${entity}.${field} ${folded(value)}`;

export const fits = (fields: Fields, conditions: Condition[]) =>
  conditions.every(({ field, value }) => folded(fields[field]) === folded(value));

/** The smallest sets of up to two conditions that are enough, with names before other fields. */
export function fewestOf(
  all: Condition[],
  mayBeEmpty: boolean,
  isEnough: (conditions: Condition[]) => boolean,
): Condition[][] {
  if (mayBeEmpty && isEnough([])) return [[]];
  const labels = all.filter(({ field }) => isLabel(field));
  const others = all.filter((each) => !labels.includes(each));
  const pairsOf = (firsts: Condition[]) =>
    firsts.flatMap((first) =>
      [...labels, ...others].filter((each) => each !== first).map((each) => [first, each]),
    );
  for (const sets of [
    labels.map((each) => [each]),
    pairsOf(labels),
    others.map((each) => [each]),
    pairsOf(others),
  ]) {
    const enough = sets.filter(isEnough);
    if (enough.length > 0) return enough.slice(0, sets[0]?.length === 1 ? 2 : 1);
  }
  return [];
}
