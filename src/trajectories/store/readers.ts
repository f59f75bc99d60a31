// Routes inject the store's readers by these, and not by their classes, so a server with no store never loads Kysely.
export const ARCHIVE = Symbol('Archive');
export const RUNS = Symbol('Runs');
