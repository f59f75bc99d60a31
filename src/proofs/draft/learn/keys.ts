import { choicesOf, isRequired, type Parameter, type Tool } from '../parameters.js';
import { isAlike, namesKey, nounOf, wordsOf } from '../words.js';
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
  const isOpen = /^(|parent|key)$/.test(noun);
  // Such as `external_id`, which may hold anything.
  if (!isOpen && !isRequired(parameter)) return [];
  // Any number is some row's key, so a trial can't refute that `taxCategoryId` takes a customer's.
  const possible = entities.filter(
    (entity) => isOpen || !/^\d+$/.test(String(catalog.rowsOf(entity)[0]?.key)),
  );
  // A log may note a call that did nothing, so a trial is no reason to doubt what a tool says of itself.
  const inName = isOpen ? possible.filter((entity) => placeIn(tool.name, entity) >= 0) : [];
  const described = possible.filter((entity) => placeIn(tool.description, entity) >= 0);
  const placeOf = (entity: string) => placeIn(inName.length > 0 ? tool.name : tool.description, entity);
  const likely = [inName, described]
    .find(({ length }) => length > 0)
    ?.sort((a, b) => placeOf(a) - placeOf(b) || b.length - a.length);
  return isOpen ? (likely ?? possible) : [...new Set([...(likely ?? []), ...possible])];
}

/** Where a text first has an entity's last word, or -1. */
function placeIn(text: string, entity: string): number {
  return wordsOf(text).map(nounOf).indexOf(entity.replace(/.* /, ''));
}
