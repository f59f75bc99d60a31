import { keyOf, type Row, type Sighting } from '../learn/catalog.js';
import { Found, type Step } from '../steps.js';

export interface Condition {
  field: string;
  value: string;
}

/** Says which rows are meant. */
export interface Selection {
  entity: string;
  /** What the rows are to the row that `of` describes, where that is not just their entity. */
  relation?: string;
  /** What the lookup is asked for. */
  filters: Condition[];
  /** What the agent then looks for among its results. */
  conditions: Condition[];
  of?: Description;
}

/** Fits exactly one row. */
export interface Description extends Selection {
  row: Row;
  /** Its key: as a lookup gives it, or as the request states it. */
  key: Found | string;
  /** Where the agent has the row before it, if it does. */
  sighting?: Sighting;
  /** The read that shows it. */
  step?: Step;
  /** Whether fewer lookups give its key for the same words. This one is then only good for the fields that it shows. */
  isDetour?: boolean;
}

/** All the rows that fit a selection, as a whole list shows them. */
export interface Group extends Selection {
  members: Sighting[];
  /** The reads of all pages. */
  steps: Step[];
}

export const depthOf = ({ of }: Selection): number => (of ? 1 + depthOf(of) : 0);

/** Every value that a request must state for a selection. */
export function statedIn({ filters, conditions, of, key }: Selection & { key?: unknown }): string[] {
  const own = [...filters, ...conditions].map(({ value }) => value);
  return [...own, ...(typeof key === 'string' ? [key] : []), ...(of ? statedIn(of) : [])];
}

export const foundKey = (step: Step, sighting: Sighting): Found =>
  new Found(step, [...sighting.path, sighting.keyName], keyOf(sighting));
