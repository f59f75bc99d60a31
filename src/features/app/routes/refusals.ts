import { STATUS_CODES } from 'node:http';
import { parseLeniently, toJson } from '../../../protocol/json.js';
import { isFields, type Fields } from '../../../protocol/wire.js';

export const MAX_MESSAGE_LENGTH = 4000;
/** Where error bodies usually have their words. */
const MESSAGE_KEYS = ['message', 'detail', 'error', 'title'];
/** An application in debug mode sends these, and no agent may get them. */
const STACK_KEY = /^((error|exception|original)_?)?(stack|stack_?trace|traces?|traceback|backtrace|frames)$/i;
/** Where a stack starts, as Node, Java, .NET, Python, PHP, Ruby and Go write it. */
const FRAME =
  /^[ \t]*(at (.{0,300}(:\d+|:line \d+|<anonymous>|native)\)?$|[\w$.<>`]+\(.*\)$)|Traceback \(most|File ".{1,300}", line \d|Stack trace:|#\d+ \S.{0,300}\(\d+\)|\S{1,300}\.rb:\d+:in |goroutine \d+ \[)/m;
const ENTITIES: Record<string, string> = { nbsp: ' ', quot: '"', '#39': "'", lt: '<', gt: '>', amp: '&' };

/** What a 4xx reply has to say to an agent: its words and its details, and no stack. */
export function refusalIn(status: number, type: string, text: string): string {
  const reason = STATUS_CODES[status] ?? '';
  const body = parseLeniently(text);
  const isPage = /html/i.test(type) || /^\s*<(!doctype|html)/i.test(text);
  const words =
    body === undefined
      ? withoutStack(isPage ? wordsOfPage(text) : text)
      : wordsOf(body, [status, String(status), reason]);
  return [`${status} ${reason}`.trim(), words].filter(Boolean).join(': ').slice(0, MAX_MESSAGE_LENGTH);
}

/** The message of an error object, and then all its other fields but those that only repeat what is `known`. */
export function wordsOf(body: unknown, known: unknown[] = []): string {
  if (!isFields(body)) return shown(body);
  const key = MESSAGE_KEYS.find((each) => body[each] && !known.includes(body[each]));
  const others = Object.entries(withoutDebugging(body)).filter(
    ([name, value]) =>
      name !== key &&
      !(/^(status_?code|status|code|error|title|message)$/i.test(name) && known.includes(value)),
  );
  const words = key === undefined ? [] : [body[key]].flat().map(shown);
  return [...words, ...(others.length > 0 ? [shown(Object.fromEntries(others))] : [])].join('; ');
}

function shown(value: unknown): string {
  if (typeof value === 'string') return withoutStack(value);
  return toJson(value, (_, each) => {
    if (typeof each === 'string') return withoutStack(each);
    if (Array.isArray(each))
      return (each as unknown[]).filter(
        (item) => typeof item !== 'string' || item === '' || withoutStack(item),
      );
    return isFields(each) ? withoutDebugging(each) : each;
  });
}

/** Laravel puts the place of the exception beside its trace. */
function withoutDebugging(fields: Fields): Fields {
  const hasStack = Object.keys(fields).some((key) => STACK_KEY.test(key));
  const isDebugging = (key: string) => STACK_KEY.test(key) || /^(file|line|filename|exception)$/i.test(key);
  return hasStack ? Object.fromEntries(Object.entries(fields).filter(([key]) => !isDebugging(key))) : fields;
}

function withoutStack(given: string): string {
  const text = given.slice(0, MAX_MESSAGE_LENGTH * 2);
  return text.slice(0, FRAME.exec(text)?.index).trim();
}

function wordsOfPage(page: string): string {
  return page
    .slice(0, 20 * MAX_MESSAGE_LENGTH)
    .replace(/<(head|script|style)\b.*?(<\/\1>|$)/gis, '')
    .replace(/<(\/?)(\w*)[^<>]*>/g, (_, __, tag: string) =>
      /^(a|b|i|em|strong|span|code)$/i.test(tag) ? '' : '\n',
    )
    .replace(/&(nbsp|quot|#39|lt|gt|amp);/g, (_, name: string) => ENTITIES[name] as string)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .join('\n');
}
