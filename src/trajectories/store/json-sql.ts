import { sql } from 'kysely';

// PostgreSQL's operators refuse JSON that escapes NUL or a lone surrogate. So on both sides of a comparison every
// escape is spelled as a space and its four digits, which is valid, and keeps different texts different.
const ESCAPE = '\\u';
const HARMLESS = '\\u0020';

/** A column of JSON text, in a form that takes the operator `->` in both databases. */
export const jsonOf = (column: string) => sql`json(replace(${sql.ref(column)}, ${ESCAPE}, ${HARMLESS}))`;

/** A text, for comparing with a field of `jsonOf`. */
export const textOf = (value: string) => JSON.stringify(value).replaceAll(ESCAPE, HARMLESS);
