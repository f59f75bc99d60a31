import { isFields } from './wire.js';

/** What a caller notes on an episode. `run` names its run, and `group` the rollouts that share a task and seed. */
export type Labels = Record<string, string>;

export const MAX_LABEL_LENGTH = 255;
const MAX_LABELS = 16;

/** The labels that say which model played, and how it was sampled. */
export interface ModelLabels {
  model: string;
  temperature?: string;
  max_tokens?: string;
}

export function modelOf({ model, temperature, max_tokens }: Labels): ModelLabels | undefined {
  return model === undefined ? undefined : { model, temperature, max_tokens };
}

export function isLabels(value: unknown): value is Labels {
  if (!isFields(value)) return false;
  const entries = Object.entries(value);
  const isShort = (text: unknown) => typeof text === 'string' && text.length <= MAX_LABEL_LENGTH;
  return entries.length <= MAX_LABELS && entries.flat().every(isShort);
}
