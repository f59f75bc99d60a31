// A selection in words.
import type { Rng } from '../../../authoring/rng.js';
import { isAdjective, isSearch, type Scalar } from '../fields.js';
import { joinedByAnd, many, one, spoken } from '../words.js';
import type { Condition, Description, Selection } from './selection.js';

/** A row is in one of these, and has any other field. */
const PLACE = /^(team|department|group|category|region|city|country|section)$/;
const PARTICIPLES = new Map([
  ['name', ['named', 'called']],
  ['title', ['titled', 'with the title']],
]);

/** A text is in quotes, so that its start and end are clear. An address needs none. */
export function said(value: Scalar): string {
  return typeof value !== 'string' || /^[\w.+-]+@[\w-]+(\.[\w-]+)+$/.test(value)
    ? String(value)
    : `"${value}"`;
}

/** Such as `the open ticket for ann@example.com`. */
export function phraseOf(description: Description, rng: Rng): string {
  const { entity, key } = description;
  return typeof key === 'string'
    ? `the ${one(entity)} ${said(key)}`
    : `the ${nounPhraseOf(description, one, rng)}`;
}

/** Such as `every open ticket for ann@example.com`. */
export const phraseOfAll = (selection: Selection, rng: Rng): string =>
  `${rng.pick(['every', 'each'])} ${nounPhraseOf(selection, one, rng)}`;

/** Such as `open tickets for ann@example.com`. */
export const pluralPhraseOf = (selection: Selection, rng: Rng): string => nounPhraseOf(selection, many, rng);

/** `uploaded` for the relation `uploaded by`, which is no noun. */
export const deedIn = (relation = ''): string | undefined => /^(.+) by$/.exec(relation)?.[1];

function nounPhraseOf(
  { entity, relation, filters, conditions, of }: Selection,
  inNumber: (noun: string) => string,
  rng: Rng,
): string {
  const deed = deedIn(relation);
  if (deed && of) return `${inNumber(entity)} who ${deed} ${phraseOf(of, rng)}`;
  const isShown = ({ value }: Condition) => conditions.some((each) => each.value === value);
  const all = [...conditions, ...filters.filter((each) => !isShown(each))];
  const adjective = all.find(
    ({ field, value }) => isAdjective(field, value) && value === value.toLowerCase(),
  );
  const rest = all.filter((each) => each !== adjective);
  const named = rest.find(({ field }) => PARTICIPLES.has(spoken(field)));
  const asked = rest.filter((each) => each !== named && filters.includes(each));
  const places = rest.filter((each) => !asked.includes(each) && PLACE.test(spoken(each.field)));
  const others = rest.filter((each) => each !== named && !asked.includes(each) && !places.includes(each));
  const words = [
    adjective?.value,
    inNumber(relation || entity),
    named && `${rng.pick(PARTICIPLES.get(spoken(named.field)) ?? [])} ${said(named.value)}`,
    ...places.map(({ field, value }) => `in the ${spoken(field)} ${said(value)}`),
    others.length > 0 &&
      `with ${joinedByAnd(others.map(({ field, value }) => `the ${spoken(field)} ${said(value)}`))}`,
    asked.length > 0 && joinedByAnd(asked.map((each) => askedFor(each, rest.length > 1, rng))),
    // After a condition, "of" would seem to belong to its value.
    of &&
      `${rest.length > 0 ? `that ${inNumber === one ? 'belongs' : 'belong'} to` : 'of'} ${phraseOf(of, rng)}`,
  ];
  return words.filter(Boolean).join(' ');
}

function askedFor({ field, value }: Condition, followsValue: boolean, rng: Rng): string {
  if (isSearch(field)) return `found by a search for ${said(value)}`;
  const isAddress = said(value) === value;
  return isAddress
    ? `${followsValue ? 'for' : rng.pick(['for', 'of'])} ${value}`
    : `for the ${spoken(field)} ${said(value)}`;
}
