import { isRequired, type Parameter, type Tool } from '../parameters.js';
import { isAlike, nounOf, spoken, wordsOf } from '../words.js';
import type { Catalog, Row } from './catalog.js';

/** A way to call a tool, which has yet to be tried. */
export interface Attempt {
  tool: Tool;
  parameters: Parameter[];
  /** For each of those that takes a row's key, that row's entity. */
  keys: Map<Parameter, string>;
}

/** One that the application has accepted, and that changed what its arguments said. */
export interface Write extends Attempt {
  /** The argument with the row that the write is done to, or for. */
  target?: Parameter;
  /** What happens to that row. For `insert`, it stays as it is. */
  effect: 'insert' | 'update' | 'delete';
  /** The arguments whose values the changes have shown. */
  stored: Parameter[];
  /** The new row, and where the result has its key. */
  created?: { entity: string; path: string[] };
}

/** A key that the call needs, and a plain `id` before any other. */
export function targetOf({ parameters, keys }: Attempt): Parameter | undefined {
  const needed = parameters.filter((each) => keys.has(each) && isRequired(each));
  return needed.find(({ name }) => spoken(name) === '') ?? needed[0];
}

/** What follows the verb in a tool's name. */
export const objectOfTool = ({ name }: Tool): string => nounOf(wordsOf(name).slice(1).join(' '));

/** The entity whose fields a write's values go to. */
export function subjectOf(attempt: Attempt, { entities }: Catalog): string {
  const named = objectOfTool(attempt.tool);
  const target = targetOf(attempt);
  return entities.find((each) => isAlike(each, named)) ?? (target && attempt.keys.get(target)) ?? named;
}

/** What a row has now in the field that an argument sets. */
export function fieldOf({ fields }: Row, { name }: Parameter): unknown {
  return Object.entries(fields).find(([field]) => spoken(field) === spoken(name))?.[1];
}
