import { textOf } from '../../../protocol/conversations.js';
import type { Step } from '../../../protocol/replies.js';
import { isFields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { score } from '../parts/format.js';
import { callsOf, droppedNote, isStep, notesOfCall, wordsOf, type Entry, type Said } from './entries.js';
import { componentsOf, isRich, lineOf, notesOf, read } from './steps.js';

/** The step that a text such as `#12` asks for. */
export const stepSought = (text: string) => (/^#\d+$/.test(text) ? Number(text.slice(1)) : undefined);

/** A field reads `name value` in an open row, `name: value` in a closed one and `"name": "value"` as JSON. */
const loose = (text: string) => text.replace(/[\s":,]+/g, ' ');

const texts = new WeakMap<Entry, string[]>();

/** Whether a row shows this text, open or closed. `sought` is in lower case. */
export function matches(entry: Entry, sought: string): boolean {
  if (sought === '') return true;
  const index = stepSought(sought);
  if (index !== undefined && isStep(entry) && entry.index === index) return true;
  let forms = texts.get(entry);
  if (!forms) {
    const text = (isStep(entry) ? shownOfStep(entry) : shownOfCall(entry))
      .map(plain)
      .join('\n')
      .toLowerCase();
    texts.set(entry, (forms = [text, loose(` ${text} `)]));
  }
  const [exact = '', loosely = ''] = forms;
  // An order's number may look like a step's, but is not the start of a longer one.
  if (index !== undefined) return new RegExp(`${sought}(?!\\d)`).test(exact);
  return exact.includes(sought) || (loose(sought) !== ' ' && loosely.includes(loose(sought)));
}

/** With no escapes, as a page shows it. */
function plain(value: unknown): string {
  if (typeof value === 'string') return value;
  if (Array.isArray(value)) return `[${value.map(plain).join(', ')}]`;
  if (!isFields(value)) return toText(value);
  return `{${Object.entries(value)
    .map(([key, inner]) => `${key}: ${plain(inner)}`)
    .join(', ')}}`;
}

function shownOfStep(step: Step): unknown[] {
  const reading = read(step);
  const { name, input, output, call, log, turn, failure } = reading;
  const { metadata, notes } = notesOf(step, reading);
  const blocks = call?.result?.content.filter(({ type }) => type !== 'image' && type !== 'audio') ?? [];
  return [
    `${name} ${lineOf(reading)}`,
    input,
    ...(isRich(reading)
      ? [
          ...blocks.map((block) => (block.type === 'text' ? block.text : block)),
          call?.result?.structured_content,
        ]
      : [output]),
    log,
    turn,
    failure?.kind,
    failure?.message,
    step.end_reason,
    step.transport === 'code' ? 'from code' : '',
    step.reward === null ? '' : `reward ${score(step.reward)}`,
    ...componentsOf(step).map(([part, value]) => `${part} ${score(value)}`),
    metadata,
    notes.join(' · '),
  ];
}

function shownOfCall({ call, aside, system, news, dropped }: Said): unknown[] {
  const { message = {}, finish_reason } = call.response ?? {};
  return [
    'model',
    aside ? 'side call' : '',
    system,
    dropped > 0 ? droppedNote(dropped) : '',
    ...[...news, message].flatMap((each) => [wordsOf(each), ...callsOf(each)]),
    textOf(message.reasoning_content ?? message.reasoning),
    finish_reason ?? '',
    call.error === undefined ? '' : `error ${call.error}`,
    notesOfCall(call).join(' · '),
  ];
}
