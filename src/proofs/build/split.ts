import { digestOf } from '../../authoring/tasks/tasks.js';
import type { Draft } from './drafts.js';

/** Chosen by content, so that most tasks stay in their split when drafts are added or moved, or the version changes. */
export function heldOut(drafts: Draft[], share: number): Draft[] {
  const digest = ({ task }: Draft) => digestOf({ ...task, answer: { ...task.answer, version: undefined } });
  const ranked = drafts.map((draft) => [digest(draft), draft] as const).sort(([a], [b]) => (a < b ? -1 : 1));
  return ranked.slice(0, Math.round(drafts.length * share)).map(([, draft]) => draft);
}
