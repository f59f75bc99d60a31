import { createHash } from 'node:crypto';
import { valueToJson } from '../../../protocol/json.js';
import { MULTIPART } from './media-types.js';

export interface Body {
  type?: string;
  bytes: Buffer;
}

export interface Part extends Body {
  name: string;
  filename?: string;
}

const SENT_AS_GIVEN = [ArrayBuffer, Blob, FormData, URLSearchParams, ReadableStream];

export function jsonBody(value: unknown, type = 'application/json'): Body {
  return { type, bytes: Buffer.from(valueToJson(value)) };
}

/** What `fetch` takes as a body is sent as `fetch` sends it, and anything else as JSON. */
export async function bodyOf(given: unknown): Promise<Body | undefined> {
  if (given === undefined) return undefined;
  const isForFetch =
    typeof given === 'string' ||
    ArrayBuffer.isView(given) ||
    SENT_AS_GIVEN.some((kind) => given instanceof kind) ||
    Symbol.asyncIterator in Object(given);
  if (!isForFetch) return jsonBody(given);
  const encoded = new Response(given as ConstructorParameters<typeof Response>[0]);
  return {
    type: encoded.headers.get('content-type') ?? undefined,
    bytes: Buffer.from(await encoded.arrayBuffer()),
  };
}

/** Not by `FormData`, which turns each `\n` of a field into `\r\n`, and gives a type only to files. */
export function multipartBody(parts: Part[]): Body {
  const digest = parts.reduce((hash, { bytes }) => hash.update(bytes), createHash('sha256'));
  const boundary = digest.digest('hex').slice(0, 40);
  const quoted = (text: string) => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const chunks = parts.flatMap(({ name, filename, type, bytes }) => {
    const head = [
      `--${boundary}`,
      `Content-Disposition: form-data; name=${quoted(name)}${filename ? `; filename=${quoted(filename)}` : ''}`,
      ...(type ? [`Content-Type: ${type}`] : []),
    ];
    return [Buffer.from(`${head.join('\r\n')}\r\n\r\n`), bytes, Buffer.from('\r\n')];
  });
  return {
    type: `${MULTIPART}; boundary=${boundary}`,
    bytes: Buffer.concat([...chunks, Buffer.from(`--${boundary}--\r\n`)]),
  };
}
