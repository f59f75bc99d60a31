import { choicesOf, type Parameter, type Tool } from '../parameters.js';
import { isAlike, namesKey, nounOf, subjectOfTool, wordsOf } from '../words.js';
import type { Catalog } from './catalog.js';

/** Words for a person, whom an application may list as users, members or staff. */
const PERSON =
  /^(assignee|owner|author|creator|reviewer|manager|user|member|staff|agent|employee|person|account)$/;

/** Whether an argument must be a row's key, so that no value can be made up for it. */
export const wantsKey = ({ name, schema }: Parameter): boolean => namesKey(name) || schema.format === 'uuid';

/** The entities whose keys an argument may take, the likeliest first. Only a trial can tell for sure. */
export function entitiesFor(tool: Tool, parameter: Parameter, catalog: Catalog): string[] {
  if (choicesOf(parameter) || parameter.type === 'boolean') return [];
  const { entities } = catalog;
  const noun = nounOf(parameter.name);
  const referred = catalog.referredBy(parameter.name);
  if (referred) return [referred];
  if (PERSON.test(noun.replace(/.* /, ''))) return entities.filter((entity) => PERSON.test(entity));
  const named = entities.filter((entity) => isAlike(noun, entity));
  if (named.length > 0 && catalog.samplesOf(parameter.name).length === 0) return named;
  if (!wantsKey(parameter) && noun !== 'parent' && noun !== 'key') return [];
  const subject = subjectOfTool(tool.name);
  const words = ` ${[tool.name, tool.description].flatMap(wordsOf).map(nounOf).join(' ')} `;
  const placeOf = (entity: string) =>
    isAlike(subject, entity) ? 0 : words.indexOf(` ${entity.replace(/.* /, '')} `) + 1 || Infinity;
  return entities.toSorted((a, b) => (placeOf(a) === placeOf(b) ? 0 : placeOf(a) - placeOf(b)));
}
