// The rows that one caller's reads have shown, and where each was seen.
import { addTo } from '../../../authoring/changes/rows.js';
import { isFields, type Fields } from '../../../protocol/wire.js';
import { isOpaque, isScalar, isSayable, type Scalar } from '../fields.js';
import type { Parameter, Tool } from '../parameters.js';
import { isAlike, namesKey, nounOf, spoken, subjectOfTool } from '../words.js';

const MAX_DEPTH = 6;
/** Keys of a result that only wrap what is in them. */
const WRAPPER =
  /^(\d+|data|items?|results?|nodes?|edges|rows|records|body|list|values?|content|docs|hits|payload|response|objects|elements|entries)$/i;
const OWN_KEYS = ['id', '_id', 'uuid', 'ID', 'Id', 'key', 'pk'];

/** An argument of a read. With `entity`, it is the key of such a row. Without, a request must state it. */
export interface Input {
  parameter: Parameter;
  value: Scalar;
  entity?: string;
}

/** One question to a read tool, which may take several pages to answer. */
export interface Reading {
  tool: Tool;
  inputs: Input[];
  pages: { args: Fields; result: unknown }[];
}

export interface Row {
  /** What kind of thing it is, as a noun. */
  entity: string;
  key: Scalar;
  /** All that any read has shown of it. */
  fields: Fields;
  sightings: Sighting[];
}

export interface Sighting {
  reading: Reading;
  page: number;
  /** Its place in that page's result. */
  path: string[];
  keyName: string;
  /** What this result shows. */
  fields: Fields;
  /** The row that it is nested in, and under which name. */
  owner?: Sighting;
  relation?: string;
  isInList: boolean;
  row: Row;
}

export class Catalog {
  readonly sightings: Sighting[];
  private readonly rowsByEntity = new Map<string, Map<string, Row>>();
  private readonly references = new Map<string, string | undefined>();
  private readonly samples = new Map<string, unknown[]>();

  constructor(readonly readings: Reading[]) {
    this.sightings = readings.flatMap((reading) =>
      reading.pages.flatMap((_, page) => sightingsIn(reading, page)),
    );
    const byPlace = new Map<string, Sighting[]>();
    for (const sighting of this.sightings) addTo(byPlace, placeOf(sighting), sighting);
    // A tool's own subject names a row better than the field that another row has it in, such as `creator`.
    const rank = ([{ relation, reading }]: Sighting[] & { 0: Sighting }) =>
      relation ? 1 : subjectOfTool(reading.tool.name) ? 0 : 2;
    const places = [...byPlace.values()] as (Sighting[] & { 0: Sighting })[];
    for (const place of places.sort((a, b) => rank(a) - rank(b))) this.add(place);
    for (const row of this.entities.flatMap((entity) => this.rowsOf(entity)))
      for (const [name, value] of Object.entries(row.fields))
        if (isScalar(value))
          for (const key of [`${row.entity}.${spoken(name)}`, spoken(name)]) addTo(this.samples, key, value);
  }

  get entities(): string[] {
    return [...this.rowsByEntity.keys()];
  }

  rowsOf(entity: string): Row[] {
    return [...(this.rowsByEntity.get(entity)?.values() ?? [])];
  }

  find(entity: string, key: unknown): Row | undefined {
    return this.rowsByEntity.get(entity)?.get(String(key));
  }

  /** The values of the fields with this name, one for each row: those of `entity`, or else those of any. */
  samplesOf(name: string, entity?: string): unknown[] {
    return this.samples.get(entity === undefined ? spoken(name) : `${entity}.${spoken(name)}`) ?? [];
  }

  /** The entity whose keys a field or an argument holds, by its name or else by values that can't agree by chance. */
  referredBy(name: string): string | undefined {
    if (!this.references.has(name)) {
      const values = this.samplesOf(name).slice(0, 50);
      const holds = (entity: string) =>
        values.length > 0 && values.every((value) => this.find(entity, value));
      const noun = nounOf(name);
      const named = this.entities.filter(
        (entity) => isAlike(noun, entity) && (namesKey(name) || holds(entity)),
      );
      const byValues = () =>
        values.some((value) => /^\d+$/.test(String(value))) ? undefined : this.entities.find(holds);
      this.references.set(
        name,
        noun ? (named.find((entity) => entity === noun) ?? named[0] ?? byValues()) : undefined,
      );
    }
    return this.references.get(name);
  }

  private add(place: Sighting[] & { 0: Sighting }): void {
    const { relation, reading } = place[0];
    const named = relation ? nounOf(relation) : subjectOfTool(reading.tool.name);
    const isKnownAs = (entity: string) =>
      place.some((each) => isSameRow(each, this.find(entity, keyOf(each))));
    const entity =
      (this.rowsByEntity.has(named) ? named : this.entities.find(isKnownAs)) ?? (named || 'item');
    const rows = this.rowsByEntity.get(entity) ?? new Map<string, Row>();
    this.rowsByEntity.set(entity, rows);
    for (const sighting of place) {
      const key = keyOf(sighting);
      const row = rows.get(String(key)) ?? { entity, key, fields: {}, sightings: [] };
      rows.set(String(key), row);
      row.fields = { ...sighting.fields, ...row.fields };
      row.sightings.push(sighting);
      sighting.row = row;
    }
  }
}

export const keyOf = ({ fields, keyName }: Sighting): Scalar => fields[keyName] as Scalar;

/** Sightings at one place of one tool's results are all of one entity. */
export const placeOf = ({ reading, path }: Sighting): string =>
  [reading.tool.name, ...path.map((key) => (/^\d+$/.test(key) ? '*' : key))].join('.');

/**
 * Numbers repeat from table to table, and so may a name, as that of a product and its variant. So rows with equal numbers
 * must agree in their texts, and one must have all the fields of the other.
 */
function isSameRow({ fields, keyName }: Sighting, row?: Row): boolean {
  if (!row || isOpaque(row.key)) return row !== undefined;
  const texts = Object.keys(fields).filter(
    (name) => name !== keyName && isSayable(fields[name]) && name in row.fields,
  );
  const isWithin = (part: Fields, whole: Fields) => Object.keys(part).every((name) => name in whole);
  const agrees = texts.length > 0 && texts.every((name) => row.fields[name] === fields[name]);
  return agrees && (texts.length > 1 || isWithin(fields, row.fields) || isWithin(row.fields, fields));
}

/** The field by which an object is a row. That may also be `ticket_id` in a ticket. */
export function keyNameIn(fields: Fields, noun: string): string | undefined {
  const isKey = (name: string) => /^(string|number)$/.test(typeof fields[name]);
  return (
    OWN_KEYS.find(isKey) ??
    Object.keys(fields).find((name) => isKey(name) && namesKey(name) && isAlike(nounOf(name), noun))
  );
}

/** Their `row` is set by the catalog. */
function sightingsIn(reading: Reading, page: number): Sighting[] {
  const found: Sighting[] = [];
  const walk = (value: unknown, path: string[], owner?: Sighting) => {
    if (path.length > MAX_DEPTH || typeof value !== 'object' || value === null) return;
    const below = path.slice(owner?.path.length);
    const relation = below.findLast((key) => !WRAPPER.test(key)) ?? (owner && below[0]);
    const noun = relation ? nounOf(relation) : subjectOfTool(reading.tool.name);
    const keyName = isFields(value) ? keyNameIn(value, noun) : undefined;
    let inner = owner;
    if (keyName) {
      const fields = Object.fromEntries(
        Object.entries(value).filter(([, each]) => each === null || isScalar(each)),
      );
      const isInList = below.some((key) => /^\d+$/.test(key));
      inner = { reading, page, path, keyName, fields, owner, relation, isInList } as Sighting;
      found.push(inner);
    }
    for (const [key, each] of Object.entries(value)) walk(each, [...path, key], inner);
  };
  walk(reading.pages[page]?.result, []);
  return found;
}
