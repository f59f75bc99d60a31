import { useMemo } from 'react';
import { quote } from '../../../protocol/errors.js';
import { isFields, type Fields, type ResetOptions } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { useKept } from '../api/storage.js';
import { draftOf, valueOf, type Draft } from '../form/drafts.js';
import { slotOf, without, type Slot } from '../form/slots.js';
import { jsonOf } from '../form/typed.js';
import { useServer, type Server } from '../shell/server.js';

/** No tool can have these names. */
export const TYPED = '(typed action)';
export const MESSAGE = '(message to the harness)';
const MESSAGE_SCHEMA = { type: 'object', properties: { message: { type: 'string' } }, required: ['message'] };

/** A form for each thing that can be sent, by its name. */
function slotsOf({ tools, typed, schemas, harness }: Server): Map<string, Slot> {
  const slots = new Map<string, Slot>();
  if (harness) slots.set(MESSAGE, slotOf(MESSAGE_SCHEMA));
  if (typed) {
    // With a harness, the published action is the environment's own or a message.
    const { anyOf, ...outer } = schemas.action;
    const own = harness ? { ...outer, ...(anyOf as Fields[])[0] } : schemas.action;
    const isAdded = (name: string, schema: unknown) =>
      name === 'metadata' && toText(schema) === '{"type":"object"}';
    slots.set(TYPED, slotOf(own, without(isAdded)));
  }
  for (const { name, modes, input_schema } of tools)
    if (modes.includes('simulation')) slots.set(name, slotOf(input_schema));
  return slots.size > 0 ? slots : slots.set(TYPED, slotOf({}));
}

/** The name of the form that holds an action, and its value there. It throws where a part would be lost. */
function formFor(action: Fields, { tools }: Server, slots: Map<string, Slot>): [string, unknown] {
  const { type = 'call_tool', tool_name: name, arguments: input = {}, ...others } = action;
  const refusal = (why: string) => new Error(`${why}, so this stays as JSON. Erase it to use the form.`);
  if (typeof name === 'string' && tools.length > 0) {
    if (!tools.some((tool) => tool.name === name) || !slots.has(name))
      throw refusal(`There is no tool ${quote(name)} in simulation`);
    const [extra] = type === 'call_tool' ? Object.keys(others) : ['type'];
    if (extra !== undefined) throw refusal(`The form has no place for ${quote(extra)}`);
    return [name, input];
  }
  const own = 'message' in action && slots.has(MESSAGE) ? MESSAGE : TYPED;
  if (!slots.has(own)) throw refusal('The action names no tool');
  return [own, action];
}

export type ActionDraft = ReturnType<typeof useDraft>;

/** The action being written, in a form or as JSON. Each tool keeps its own arguments, for episodes of one `start`. */
export function useDraft(start: ResetOptions) {
  const server = useServer();
  const slots = useMemo(() => slotsOf(server), [server]);
  const names = [...slots.keys()];
  const [wanted, choose] = useKept('tool', '');
  const name = slots.has(wanted) ? wanted : (names[0] as string);
  const slot = slots.get(name) as Slot;
  const tool = server.tools.find((each) => each.name === name && each.modes.includes('simulation'));

  const owner = useMemo(() => toText(start), [start]);
  const [drafts, setDrafts] = useKept(`drafts ${owner}`, new Map<string, Draft>());
  const form = drafts.get(name) ?? {};
  const setForm = (next: Draft, of = name) => setDrafts(new Map(drafts).set(of, next));
  /** Set while the JSON editor is the one in use. */
  const [json, setJson] = useKept<string | undefined>(`json ${owner}`, undefined);

  /** What the editor in use holds. It throws where that is not exactly an action. */
  const action = (): Fields => {
    const value = json === undefined ? valueOf(slot, form) : jsonOf(json);
    if (value === undefined) throw new Error('Choose the kind of input.');
    if (!isFields(value)) throw new Error('An action is a JSON object.');
    return tool && json === undefined ? { type: 'call_tool', tool_name: name, arguments: value } : value;
  };
  const toJson = () => {
    const blank = tool ? { type: 'call_tool', tool_name: name, arguments: {} } : {};
    setJson(toText(valueOf(slot, form) === undefined ? blank : action(), 2));
  };
  const toForm = () => {
    if (json?.trim()) {
      const [meant, value] = formFor(action(), server, slots);
      choose(meant);
      setForm(draftOf(slots.get(meant) as Slot, value), meant);
    }
    setJson(undefined);
  };
  return { names, name, choose, tool, slot, form, setForm, json, setJson, action, toJson, toForm };
}
