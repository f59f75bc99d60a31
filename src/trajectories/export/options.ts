import { z } from 'zod';

export const FORMATS = ['native', 'chat', 'openai', 'preference', 'tokens', 'tasks'] as const;
export type Format = (typeof FORMATS)[number];

const Switch = z.union([z.boolean(), z.stringbool()], { error: 'expected true or false' }).default(false);

export const ExportOptions = z.object({
  format: z
    .enum(FORMATS)
    .default('native')
    .describe(`One of ${FORMATS.join(', ')}; the first by default.`),
  unique: Switch.describe('Leave out a conversation that has been written already.'),
  drop_failed_calls: Switch.describe('In chat and openai, leave out each failed tool call and its reply.'),
  arguments: z
    .enum(['object', 'text'])
    .optional()
    .describe("In chat and preference, a call's arguments as an object (the default) or as JSON text."),
});
export type ExportOptions = z.output<typeof ExportOptions>;

/** The formats to which an option applies, where that is not all. */
export const APPLIES_TO: Partial<Record<keyof ExportOptions, Format[]>> = {
  drop_failed_calls: ['chat', 'openai'],
  arguments: ['chat', 'preference'],
};
