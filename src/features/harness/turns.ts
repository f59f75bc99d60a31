import type { Definition } from '../../engine/definition/definition.js';
import type { ActionKind } from '../../engine/definition/extension.js';
import { parseTurn } from '../../engine/episodes/actions.js';
import type { SessionRequest } from '../../engine/sessions/session.js';
import type { HarnessEvent } from '../../protocol/wire.js';
import type { HarnessPlan } from './plan.js';

export interface TurnRequest extends SessionRequest {
  /** Takes a turn's events as they happen, and the reply then has none. */
  onEvent?: (event: HarnessEvent) => void;
}

/** The action `{ message }`, which the harness answers. */
export class HarnessTurns implements ActionKind {
  readonly field = 'message';
  readonly takenBy = 'harness';
  readonly parse = parseTurn;
  readonly schemas = {
    action: {
      title: 'HarnessAction',
      type: 'object',
      properties: { message: { type: 'string' } },
      required: ['message'],
      additionalProperties: false,
    },
    observation: {
      type: 'object',
      properties: { response: { type: 'string' } },
      required: ['response'],
    },
  };

  constructor(readonly plan: HarnessPlan) {}
}

export function harnessOf({ actionKinds }: Definition): HarnessPlan | undefined {
  return actionKinds.find((kind) => kind instanceof HarnessTurns)?.plan;
}
