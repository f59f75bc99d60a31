// A write in words: what a person would ask for, with no word of how it is done.
import type { Rng } from '../../../authoring/rng.js';
import type { Scalar } from '../fields.js';
import type { Write } from '../learn/write.js';
import { choicesOf, setsFields, type Parameter } from '../parameters.js';
import {
  capitalised,
  isPerson,
  isPlural,
  joinedByAnd,
  many,
  nounOf,
  one,
  spoken,
  withArticle,
  wordsOf,
} from '../words.js';
import { said } from './phrases.js';

/** A description that begins so is no order. */
const NO_VERB =
  /^(this|the|an?|use[sd]?|allows?|lets?|endpoint|api|route|mutation|handler|method|it|for|only|to|if|when|calls?|runs?)$/;
const PREPOSITION = /^(to|from|in|into|on|with|for|of)$/;
/** The name of a flag that can follow "mark it as". */
const QUALITY = /^is |^(\w+(ed|ive|[ai]ble)|public|private|hidden|done|paid|read)$/;
const ANY_ONE = '(?:an?|the|one|another)(?: (?:single|existing|specific|given|specified))?';
const ANY_ROW = new RegExp(`(?<=^\\w+ )${ANY_ONE}(?: new)? (?:item|record|entry|row|object|resource)$`);

/** Each argument as it is said: a value, or the phrase for a row. */
export type Said = Map<Parameter, { value: Scalar } | { phrase: string }>;

/** In the imperative, with no capital and no full stop. */
export function clauseOf(write: Write, given: Said, rng: Rng): string {
  const stated = new Map([...given].filter(([parameter]) => choicesOf(parameter)?.length !== 1));
  const target = write.target && stated.get(write.target);
  if (
    target &&
    'phrase' in target &&
    write.effect === 'update' &&
    setsFields(write.tool) &&
    stated.size > 1
  ) {
    stated.delete(write.target as Parameter);
    return settingOf(target.phrase, stated, rng);
  }
  return actionOf(write, stated, rng);
}

/** Whether an argument is named for its row's entity, as `projectId` is, and not for a role, as `ownerId` is. */
export function namesItsRow({ name }: Parameter, entity: string): boolean {
  return nounOf(name) === '' || ` ${entity}`.endsWith(` ${nounOf(name)}`);
}

const textOf = (part: { value: Scalar } | { phrase: string }) =>
  'phrase' in part ? part.phrase : said(part.value);

function settingOf(target: string, fields: Said, rng: Rng): string {
  const parts = [...fields].map(([{ name }, part], at) => {
    const field = spoken(name);
    const owned = at === 0 ? `the ${field} of ${target}` : `its ${field}`;
    if ('value' in part && typeof part.value === 'boolean')
      return QUALITY.test(field)
        ? `mark ${at === 0 ? target : 'it'} as ${part.value ? '' : 'not '}${field.replace(/^is /, '')}`
        : `turn ${part.value ? 'on' : 'off'} "${field}" for ${at === 0 ? target : 'it'}`;
    const value = textOf(part);
    const ways = [`set ${owned} to ${value}`, `change ${owned} to ${value}`, `update ${owned} to ${value}`];
    if ('phrase' in part) return rng.pick([`make ${value} ${owned}`, ...ways.slice(0, 1)]);
    return rng.pick(at === 0 && field === 'name' ? [...ways, `rename ${target} to ${value}`] : ways);
  });
  return parts.join(', and ');
}

/** The tool's own first sentence, with the rows that are meant in place of "a ticket". */
function actionOf(write: Write, stated: Said, rng: Rng): string {
  // The phrases are put in last, so that no word of theirs is taken for one of the sentence.
  const phrases: string[] = [];
  const slotFor = (phrase: string) => `{${phrases.push(phrase) - 1}}`;
  let order = withOwnNoun(orderOf(write), write);
  const details: string[] = [];
  const places: string[] = [];
  for (const [parameter, part] of stated) {
    const entity = write.keys.get(parameter) ?? '';
    const field = spoken(parameter.name);
    if ('value' in part) {
      const object = listedObjectOf(order, parameter);
      if (object)
        order = order.replace(` ${object}`, ` ${slotFor(`the ${nounOf(object)} ${said(part.value)}`)}`);
      else details.push(detailOf(parameter, part.value, order));
      continue;
    }
    const place = placeNamedBy(order, parameter, entity);
    if (place) {
      order = order.replace(place, slotFor(part.phrase));
      continue;
    }
    const isPlain = namesItsRow(parameter, entity);
    const noun = [...new Set([entity, entity.replace(/.* /, ''), one(entity)])].join('|');
    const mention = new RegExp(`\\b(?:${ANY_ONE} (?:${noun})(?:'s (\\w+))?|${many(entity)})\\b`, 'i');
    // The members that an order speaks of may be listed as `userIds`.
    const isMentioned = (isPlain || isListed(parameter)) && mention.test(order);
    if (isMentioned && write.created?.entity !== entity) {
      const slot = slotFor(part.phrase);
      order = order.replace(mention, (_, owned?: string) => (owned ? `the ${owned} of ${slot}` : slot));
    } else if (!isPlain || isListed(parameter)) {
      details.push(`${part.phrase} as its ${nounOf(field) || one(entity)}`);
    } else places.push(prepositionAfter(order, write, entity) + part.phrase);
  }
  const head = [order.replace(/\{(\d+)\}/g, (_, at: string) => phrases[Number(at)] ?? ''), ...places].join(
    ' ',
  );
  if (details.length === 0) return head;
  const isLong = phrases.length + places.length > 0;
  return `${head}${isLong ? ',' : ''} ${isLong ? rng.pick(['with', 'using']) : 'with'} ${joinedByAnd(details)}`;
}

const isListed = ({ path }: Parameter) => path.at(-1) === '0';

/** The word `labels` in "add labels to a page", where the argument is the list of those. */
function listedObjectOf(order: string, parameter: Parameter): string | undefined {
  const [, object = '', next = 'to'] = order.split(' ');
  const isWholeObject = isPlural(object) && PREPOSITION.test(next);
  const listsThem = ['name', 'value', nounOf(object)].includes(nounOf(parameter.name));
  return isListed(parameter) && isWholeObject && listsThem ? object : undefined;
}

/** "A customer group" in "add customers to a customer group", for the argument `customerGroupId` of a group. */
function placeNamedBy(order: string, { name }: Parameter, entity: string): RegExp | undefined {
  const place = new RegExp(`(?<= (?:to|from|in|into|with) )${ANY_ONE} ${nounOf(name)}$`, 'i');
  return nounOf(name).endsWith(` ${entity}`) && place.test(order) ? place : undefined;
}

/** A bare verb takes the row as its object, as in "refund the order". */
function prepositionAfter(order: string, { effect }: Write, entity: string): string {
  const words = order.split(' ');
  if (words.length === 1 || PREPOSITION.test(words.at(-1) as string)) return '';
  if (/^(add|attach|append|send)$/.test(words[0] as string)) return 'to ';
  return effect === 'insert' && !isPerson(entity) ? 'in ' : 'for ';
}

function detailOf(parameter: Parameter, value: Scalar, order: string): string {
  const name = isListed(parameter) ? nounOf(parameter.name) : spoken(parameter.name);
  // Not "add a note with the note".
  const field = /^(note|comment|message|reply)$/.test(name) && order.includes(name) ? 'text' : name;
  return typeof value === 'boolean'
    ? `"${field.replace(/^is /, '')}" turned ${value ? 'on' : 'off'}`
    : `the ${field} ${said(value)}`;
}

/** The first clause of the description where that is an order, and else the words of the name. */
function orderOf({ tool, keys }: Write): string {
  const [sentence = ''] = tool.description
    .trim()
    .split(/[.:;!\n(]|, | - | — | and (?=returns?\b)| by (?:its )?(?:unique )?id/i);
  // A type's name, such as `CustomerGroup`, is said as its words.
  const words = sentence
    .trim()
    .replace(/\p{Lu}\p{Ll}+(\p{Lu}\p{Ll}+)+/gu, spoken)
    .split(/\s+/);
  const isTitle = words.length > 1 && words.every((word) => word.length < 4 || /^\p{Lu}/u.test(word));
  const [first = '', ...rest] = isTitle ? words.map((word) => word.toLowerCase()) : words;
  const isProse =
    /^[\p{L}' -]+$/u.test(sentence) && words.length > 1 && words.length <= 12 && !/\bor\b/.test(sentence);
  if (isProse && !NO_VERB.test(first.toLowerCase()) && !/^\p{Lu}{2}/u.test(first))
    return [infinitiveOf(first.toLowerCase()), ...rest].join(' ');
  const [verb = '', ...nouns] = wordsOf(tool.name);
  const isObject = nouns.length > 0 && !PREPOSITION.test(nouns[0] as string);
  const mentioned = nouns
    .map((word) => ([...keys.values()].includes(word) && !isObject ? withArticle(word) : word))
    .join(' ');
  return [verb, isObject && !isPlural(mentioned) ? withArticle(mentioned) : mentioned].join(' ').trim();
}

/** "Delete an article" for "delete an item", which an application says of all its tables alike. */
function withOwnNoun(order: string, { effect, created, target, keys }: Write): string {
  const entity = effect === 'insert' ? created?.entity : target && keys.get(target);
  return entity ? order.replace(ANY_ROW, () => withArticle(one(entity))) : order;
}

/** "Creates a page" says what "create a page" asks for. */
const infinitiveOf = (verb: string) => (/[^su]s$/.test(verb) ? nounOf(verb) : verb);

/** Whole sentences for one or more clauses. With `mayDecline`, some say what to do where that is not allowed. */
export function requestOf([first = '', ...others]: string[], mayDecline: boolean, rng: Rng): string {
  const opening = rng.pick([
    `${capitalised(first)}.`,
    `Please ${first}.`,
    `Could you ${first}?`,
    `Can you ${first}?`,
    `I need you to ${first}.`,
    `We have to ${first}. Please take care of it.`,
  ]);
  const rest = others.map((clause) =>
    rng.pick([
      `Then ${clause}.`,
      `After that, ${clause}.`,
      `Please also ${clause}.`,
      `Once that is done, ${clause}.`,
    ]),
  );
  const closing =
    mayDecline && rng.pick(['', '', "If you aren't allowed to, decline.", 'Decline if you may not do that.']);
  return [opening, ...rest, closing].filter(Boolean).join(' ');
}
