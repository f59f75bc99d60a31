import type { z } from 'zod';
import { OpenEnvError } from '../../protocol/errors.js';

/** The description of each parameter of a query. */
export const described = ({ shape }: z.ZodObject<Record<string, z.ZodType>>) =>
  Object.fromEntries(
    Object.entries(shape).map(([name, field]) => [
      name,
      field.description ?? (field as z.ZodOptional<z.ZodType>).unwrap().description ?? '',
    ]),
  );

export function recorded<Reader>(reader?: Reader): Reader {
  if (!reader)
    throw new OpenEnvError('not_implemented', 'Recording is off. Set OPENENV_STORE to turn it on.');
  return reader;
}
