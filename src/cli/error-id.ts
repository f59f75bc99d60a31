import { ERROR_ID } from '../config/log.js';

/** A hidden exception's message has an id that differs each time, so equal failures would look unlike. */
export const withoutErrorId = (text: string) => text.replace(ERROR_ID, '').trim();
