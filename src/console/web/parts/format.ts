import { residueOf } from '../../../protocol/rewards.js';
import { isFields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';

const AMOUNT = new Intl.NumberFormat('en', {
  maximumFractionDigits: 4,
  maximumSignificantDigits: 4,
  roundingPriority: 'morePrecision',
});
const PERCENT = new Intl.NumberFormat('en', {
  style: 'percent',
  maximumFractionDigits: 1,
  maximumSignificantDigits: 2,
  roundingPriority: 'morePrecision',
});
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });
const OFFSET = new Intl.DateTimeFormat('en', { timeZoneName: 'longOffset' });

export const amount = (value: number) => AMOUNT.format(value);
/** Without what adding floats leaves over: 0.1 + 0.2 − 0.3 is 0. */
export const tidy = (reward: number) =>
  Math.abs(reward) < residueOf(0) ? 0 : Number(reward.toPrecision(12));
export const score = (reward: number | null) => (reward === null ? 'none' : amount(tidy(reward)));
export const signed = (change: number) => (tidy(change) > 0 ? '+' : '') + score(change);
export const percent = (share: number) => PERCENT.format(share);
export const count = (value: number, noun: string) => `${amount(value)} ${noun}${value === 1 ? '' : 's'}`;
export const time = (iso: string) => TIME.format(new Date(iso));

/** The browser's time zone, with its offset today. */
export function zone(): string {
  const offset = /[+-][\d:]+$/.exec(OFFSET.format())?.[0] ?? '+00:00';
  return `${offset} (${OFFSET.resolvedOptions().timeZone})`;
}

/** A UUIDv7 begins with its time, so neighbours differ most at the end. */
export const shortId = (id: string) => id.slice(-8);

export function duration(ms: number): string {
  if (ms < 1000) return `${ms.toFixed(ms < 1 ? 2 : ms < 10 ? 1 : 0)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** A value on one short line. */
export function gist(value: unknown): string {
  const plain = (inner: unknown) => (typeof inner === 'string' ? inner : toText(inner)).slice(0, 200);
  const text = isFields(value)
    ? Object.entries(value)
        .slice(0, 12)
        .map(([key, inner]) => `${key}: ${plain(inner)}`)
        .join(', ')
    : plain(value);
  return text.slice(0, 200);
}
