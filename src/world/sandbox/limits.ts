import { z } from 'zod';

export const Options = z.strictObject({
  timeoutS: z.number().positive().max(86_400).default(10),
  memoryMb: z.int().min(16).default(1024),
  diskMb: z.int().min(1).default(128),
  processes: z.int().min(4).default(128),
  outputBytes: z
    .int()
    .min(1)
    .max(2 ** 28)
    .default(2 ** 20),
  readOnly: z.array(z.string().min(1)).default([]),
});

export type Limits = Omit<z.output<typeof Options>, 'readOnly'>;

export interface BoxPlan {
  readonly limits: Limits;
  /** The host's files and folders that a sandbox shows, beside the system. */
  readonly shown: string[];
}
