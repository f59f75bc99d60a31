import type { Actor } from '../../authoring/hooks.js';
import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import { callsOf } from './calls.js';

/** A task whose `caller` suits `actAs`, and whose `calls` are actions. Nothing where there is no task to load. */
export async function* taskLine(archive: Archive, summary: SummaryRow): AsyncGenerator<string> {
  const calls: Fields[] = [];
  let actor: Actor | undefined;
  for await (const { action, caller } of callsOf(archive, summary)) {
    calls.push({ tool_name: action.tool_name, arguments: action.arguments });
    actor ??= caller && { id: caller.id, scopes: caller.scopes, claims: caller.claims ?? {} };
  }
  const task = { source: summary.id, mode: summary.mode, caller: actor ?? null, calls };
  if (calls.length > 0 && !hasLongInteger(task)) yield toJson(task);
}

/** One of them would make a task file refuse to load. From 1e21 a number is written with an exponent. */
function hasLongInteger(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;
  if (typeof value === 'object' && value !== null) return Object.values(value).some(hasLongInteger);
  return typeof value === 'bigint';
}
