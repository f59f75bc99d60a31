import { z } from 'zod';

/** What `tasks build` writes. An answer with no version was built before the tables below existed. */
export const ANSWER_VERSION = 2;

const TABLES_OF_VERSION_2 = ['@files', '@redis', '@jobs', '@schema'];

/** A table of tasks has null where a cell is empty. */
export const Version = z
  .literal(ANSWER_VERSION, `the only version is ${ANSWER_VERSION}, and an older answer has none`)
  .nullish()
  .transform((version) => version ?? undefined);

/** The tables whose changes don't count for an answer of this version. */
export function tablesUnknownTo(version: number | undefined): readonly string[] {
  return version === undefined ? TABLES_OF_VERSION_2 : [];
}
