import { messageOf, quote } from '../../../protocol/errors.js';
import { parseExact } from '../../../protocol/json.js';
import { isFields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { AS_JSON, type Slot, type Way } from './slots.js';
import { jsonOf, momentOf, numberOf } from './typed.js';

/** What was entered in a slot, as it was typed. It becomes a value only when it is sent. `{}` is untouched. */
export interface Draft {
  /** Its place among the slot's ways. One past the last is JSON. */
  way?: number;
  /** For a choice or a box, the value's JSON. */
  text?: string;
  members?: Map<string, Draft>;
  /** A list's items, or the entries of an object beyond its members. */
  items?: Draft[];
  /** Of such an entry. */
  key?: string;
}

export const isNested = ({ kind }: Way) => kind === 'object' || kind === 'list';

/** The way whose value is sent. Among several, a nested one must be chosen: it may hold the same choice again. */
export function chosenWay({ ways }: Slot, draft: Draft, required: boolean): number | undefined {
  if (draft.way !== undefined || !required) return draft.way;
  return ways.length === 1 || !ways.some(isNested) ? 0 : undefined;
}

export const wayAt = ({ ways }: Slot, at: number) => ways[at] ?? AS_JSON;
export const memberPath = (path: string, name: string) => (path ? `${path}.${name}` : name);

export function itemsOf(way: Way, { items }: Draft): Draft[] {
  return items ?? Array.from({ length: way.kind === 'list' ? way.least : 0 }, () => ({}));
}

export function itemSlot(way: Way, at: number): Slot {
  const slot = way.kind === 'list' ? (way.first[at] ?? way.rest) : way.kind === 'object' && way.rest;
  return slot || { ways: [AS_JSON], notes: [] };
}

/** The value that was entered, or undefined for none. It throws, naming the field, rather than send another. */
export function valueOf(slot: Slot, draft: Draft = {}, path = '', required = true): unknown {
  const at = chosenWay(slot, draft, required);
  if (at === undefined) return undefined;
  const way = wayAt(slot, at);
  const refusal = (why: string, where = path) => new Error(where ? `${where}: ${why}` : why);
  const items = itemsOf(way, draft).map((item, index) => () => {
    const value = valueOf(itemSlot(way, index), item, `${path}[${index}]`);
    if (value === undefined) throw refusal('Enter a value.', `${path}[${index}]`);
    return value;
  });
  if (way.kind === 'list') return items.map((read) => read());
  if (way.kind === 'object') {
    const entries = new Map<string, unknown>();
    for (const { name, slot, required } of way.members) {
      const value = valueOf(slot, draft.members?.get(name), memberPath(path, name), required);
      if (value !== undefined) entries.set(name, value);
    }
    items.forEach((read, index) => {
      const key = draft.items?.[index]?.key ?? '';
      if (entries.has(key)) throw refusal(`The key ${quote(key)} is there twice.`);
      entries.set(key, read());
    });
    return Object.fromEntries(entries);
  }
  try {
    return leafOf(way, draft.text ?? '');
  } catch (error) {
    const mayBeText = slot.ways.some(({ kind }) => kind === 'text');
    throw refusal(messageOf(error) + (mayBeText ? ' Choose "text" to send it as it is.' : ''));
  }
}

export function leafOf(way: Way, text: string): unknown {
  if (way.kind === 'constant') return way.value;
  if (way.kind === 'text') return text;
  if (way.kind === 'boolean') return text === 'true';
  if (text.trim() === '') return undefined;
  if (way.kind === 'date' || way.kind === 'time') return momentOf(text, way.kind, way.pattern);
  if (way.kind === 'choice') return parseExact(text);
  return way.kind === 'number' ? numberOf(text) : jsonOf(text);
}

/** A draft that gives exactly `value`: in the slot's own inputs where they can hold it, and else as JSON. */
export function draftOf(slot: Slot, value: unknown): Draft {
  return fitted(slot, value) ?? { way: slot.ways.length, text: toText(value, 2) };
}

export function fitted(slot: Slot, value: unknown): Draft | undefined {
  if (value === undefined) return undefined;
  for (const [at, way] of slot.ways.entries()) {
    const draft = { way: at, ...filled(way, value) };
    try {
      if (isSame(valueOf(slot, draft), value)) return draft;
    } catch {
      // Another way may hold it.
    }
  }
  return undefined;
}

function filled(way: Way, value: unknown): Draft {
  const item = (each: unknown, at: number) => fitted(itemSlot(way, at), each) ?? {};
  if (way.kind === 'list') return Array.isArray(value) ? { items: value.map(item) } : {};
  if (way.kind === 'object') {
    const given = new Map(isFields(value) ? Object.entries(value) : []);
    const members = new Map(way.members.map(({ name, slot }) => [name, fitted(slot, given.get(name)) ?? {}]));
    const others = way.rest ? [...given].filter(([key]) => !members.has(key)) : [];
    return { members, items: others.map(([key, each], at) => ({ ...item(each, at), key })) };
  }
  if (way.kind === 'constant') return {};
  if (way.kind === 'choice')
    return way.values.some((each) => isSame(each, value)) ? { text: toText(value) } : {};
  if (way.kind === 'json') return { text: toText(value, 2) };
  return { text: typeof value === 'string' ? value : toText(value) };
}

function isSame(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return a === b;
  const ours = Object.entries(a);
  const theirs = new Map(Object.entries(b));
  return (
    Array.isArray(a) === Array.isArray(b) &&
    ours.length === theirs.size &&
    ours.every(([key, each]) => isSame(each, theirs.get(key)))
  );
}
