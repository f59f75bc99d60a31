import { parseLeniently } from '../../../../protocol/json.js';
import type { Fields } from '../../../../protocol/wire.js';
import { isJsonType } from '../../routes/media-types.js';
import { describeContent } from '../rows.js';

const FORM_TYPE = /^\s*(application\/x-www-form-urlencoded|multipart\/form-data)\s*(;|$)/i;

/** An outbound call, as a row of `@http`. */
export async function rowOf({ method, url, headers }: Request, bytes: Buffer): Promise<Fields> {
  const type = headers.get('content-type') ?? '';
  const fields = FORM_TYPE.test(type) ? await fieldsOf(bytes, type) : undefined;
  return { method, url, body: bodyOf(bytes.toString(), type), ...(fields && { fields }) };
}

/** `fetch` calls a text `text/plain` unless it is told otherwise, so the type alone doesn't tell JSON. */
function bodyOf(text: string, type: string): unknown {
  const json = isJsonType(type) || /^\s*[[{]/.test(text) ? parseLeniently(text) : undefined;
  return json === undefined ? text || null : json;
}

/** A name that repeats has a list. A malformed form has no fields, and is still the row's `body`. */
async function fieldsOf(bytes: Buffer, type: string): Promise<Fields | undefined> {
  const form = await new Response(bytes, { headers: { 'content-type': type } })
    .formData()
    .catch(() => undefined);
  if (!form) return undefined;
  const valueOf = async (value: string | File) =>
    typeof value === 'string'
      ? value
      : {
          filename: value.name,
          type: value.type,
          ...describeContent(Buffer.from(await value.arrayBuffer())),
        };
  const fieldOf = async (name: string) => {
    const values = await Promise.all(form.getAll(name).map(valueOf));
    return [name, values.length === 1 ? values[0] : values] as const;
  };
  return Object.fromEntries(await Promise.all([...new Set(form.keys())].map(fieldOf)));
}
