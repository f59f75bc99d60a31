// The English in the names of tools, arguments and fields.
import pluralize from 'pluralize';

const KEY_WORDS = /^(id|ids|uuid|uuids|guid|pk)$/;
/** The words of a tool's name that don't say what it is about. */
const NO_NOUN =
  /^(get|list|find|search|read|show|fetch|view|look|lookup|up|query|describe|count|retrieve|browse|all|one|many|my|recent|latest|single|details?|info|admin|api|v\d+|controller)$/;
/** What follows one of these says how a tool looks, and not for what. */
const QUALIFIER = /^(by|for|of|in|with|from)$/;
const PERSON =
  /\b(author|user|customer|client|member|person|contact|employee|staff|agent|owner|assignee|manager|creator)$/;
const ONE_OF = new Map([
  ['staff', 'staff member'],
  ['personnel', 'staff member'],
  ['crew', 'crew member'],
]);

/** `parentPageId` and `parent_page_id` both give `parent`, `page` and `id`. */
export function wordsOf(name: string): string[] {
  const spaced = name
    .replace(/(\p{Ll}|\d)(\p{Lu})/gu, '$1 $2')
    .replace(/(\p{Lu}{2,})(\p{Lu}\p{Ll}{2,})/gu, '$1 $2');
  return spaced.toLowerCase().match(/[\p{L}\d]+/gu) ?? [];
}

export const namesKey = (name: string): boolean => KEY_WORDS.test(wordsOf(name).at(-1) ?? '');

/** A name as a person says it. That of a foreign key is the name of what it refers to, and so is empty for `id`. */
export function spoken(name: string): string {
  return wordsOf(name)
    .filter((word) => !KEY_WORDS.test(word))
    .join(' ');
}

/** The kind of thing that a name is about, in the singular. */
export const nounOf = (name: string): string => pluralize.singular(spoken(name));

/** `list_open_tickets` is about an `open ticket`. It is empty for a name such as `search`. */
export function subjectOfTool(name: string): string {
  const words = wordsOf(name);
  const end = words.findIndex((word) => QUALIFIER.test(word));
  const nouns = words.slice(0, end < 0 ? undefined : end).filter((word) => !NO_NOUN.test(word));
  return nounOf(nouns.join(' '));
}

/** Whether one noun is the other, or a kind of it, as a `product variant` is a `variant`. */
export function isAlike(a: string, b: string): boolean {
  return a !== '' && b !== '' && (` ${a}`.endsWith(` ${b}`) || ` ${b}`.endsWith(` ${a}`));
}

export const isPerson = (noun: string): boolean => PERSON.test(noun);
export const one = (noun: string): string => ONE_OF.get(noun) ?? noun;
export const many = (noun: string): string => pluralize.plural(one(noun));
export const isPlural = (words: string): boolean => pluralize.singular(words) !== words;
export const withArticle = (noun: string): string => `${/^([aeio]|u[nmp])/.test(noun) ? 'an' : 'a'} ${noun}`;
export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function joinedByAnd(parts: string[]): string {
  return parts.length < 2 ? parts.join('') : `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}
