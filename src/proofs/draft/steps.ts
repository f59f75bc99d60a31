// The calls of a solution, before they are put in order.
import { toJson } from '../../protocol/json.js';
import { isFields, mapFields, type Fields } from '../../protocol/wire.js';
import type { Scalar } from './fields.js';

export interface Step {
  tool: string;
  /** Any value in them may be `Found`. */
  args: Fields;
  isRead?: boolean;
  fails?: boolean;
  /** Values that must show in the changes. One that doesn't was there before, in a field that no read shows. */
  stores?: Scalar[];
  /** Reads that an agent needs first, though no argument comes from them. */
  after?: Step[];
}

/** A value that the agent takes from the result of an earlier call. */
export class Found {
  constructor(
    readonly step: Step,
    readonly path: string[],
    /** What it was when the tools were explored. Undefined for the key of a new row. */
    readonly value?: unknown,
  ) {}
}

function mapFound(value: unknown, replace: (found: Found) => unknown): unknown {
  if (value instanceof Found) return replace(value);
  if (Array.isArray(value)) return value.map((each) => mapFound(each, replace));
  return isFields(value) ? mapFields(value, (each) => mapFound(each, replace)) : value;
}

/** A step's arguments with the values that exploring has found. */
export const literalArgumentsOf = ({ args }: Step): Fields =>
  mapFound(args, ({ value }) => value ?? null) as Fields;

/** `steps` with all that they need, each read once. The reads come first, so that no write changes what they find. */
export function inOrder(steps: Step[]): Step[] {
  const all = new Map<unknown, Step>();
  const visit = (step: Step) => {
    if (all.has(identityOf(step))) return;
    for (const earlier of step.after ?? []) visit(earlier);
    mapFound(step.args, (found) => visit(found.step));
    all.set(identityOf(step), step);
  };
  steps.forEach(visit);
  return [...all.values()].sort((a, b) => Number(!a.isRead) - Number(!b.isRead));
}

/** As a draft has them. `ordered` is from `inOrder`. */
export function callsOf(ordered: Step[]): Fields[] {
  const identities = ordered.map(identityOf);
  const resultOf = ({ step, path }: Found) => ({
    $result: [identities.indexOf(identityOf(step)), ...path].join('.'),
  });
  return ordered.map(({ tool, args, fails }) => ({
    tool_name: tool,
    arguments: mapFound(args, resultOf),
    ...(fails && { fails }),
  }));
}

/** Names the sequence of tools. The pages of a list count as one read, and a write to several rows has a `+`. */
export function shapeOf(ordered: Step[]): string {
  const nameAt = ({ tool, isRead }: Step, at: number) => {
    if (ordered[at - 1]?.tool === tool) return [];
    return ordered[at + 1]?.tool === tool && !isRead ? `${tool}+` : tool;
  };
  return ordered.flatMap(nameAt).join(' > ');
}

const identityOf = (step: Step) => (step.isRead ? toJson([step.tool, literalArgumentsOf(step)]) : step);
