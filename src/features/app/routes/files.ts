import { lookup } from 'mime-types';
import { quote } from '../../../protocol/errors.js';
import { isFields, type Fields } from '../../../protocol/wire.js';
import type { Body } from './bodies.js';
import { invalid } from './routes.js';

/** What an agent gives for a file. It is never a path, so no file of the server's can be sent. */
export const FILE_SCHEMA = {
  type: 'object',
  description: 'A file: its name, and its content as either text or base64.',
  properties: { filename: { type: 'string' }, text: { type: 'string' }, base64: { type: 'string' } },
  required: ['filename'],
  additionalProperties: false,
};

/** OpenAPI 3.0 says so by `format`, and 3.1 by a media type with no encoding. */
export function isFileSchema({ type, format, contentMediaType, contentEncoding }: Fields): boolean {
  return format === 'binary' || type === 'file' || (contentMediaType !== undefined && !contentEncoding);
}

export function isFile(value: unknown): boolean {
  return isFields(value) && 'filename' in value && ('text' in value || 'base64' in value);
}

/** `types` are the media types that the document allows, of which the file's name picks one. */
export function fileOf(argument: string, value: unknown, types: string[] = []): Body & { filename: string } {
  const { filename, text, base64, ...others } = isFields(value) ? value : ({} as Fields);
  const contents = [text, base64].filter((each) => each !== undefined && each !== null);
  const [content] = contents;
  if (
    typeof filename !== 'string' ||
    typeof content !== 'string' ||
    contents.length > 1 ||
    Object.keys(others).length > 0
  )
    throw invalid(`${argument} is a file, so it must be { filename, text } or { filename, base64 }.`);
  if (/^\.{0,2}$|[/\\\p{Cc}]/u.test(filename))
    throw invalid(`The filename of ${argument} must be a name, and not a path: ${quote(filename)}.`);
  const isText = typeof text === 'string';
  const bytes = Buffer.from(content, isText ? 'utf8' : 'base64');
  // Node skips what is not base64, which would store another file.
  const digits = content.replace(/\s+/g, '').replace(/==?$/, '');
  if (!isText && (/[^\w+/-]/.test(digits) || digits.length % 4 === 1))
    throw invalid(`The base64 of ${argument} is not base64.`);
  const named = lookup(filename) || undefined;
  const fits = (type: string) => named?.startsWith(type.replace(/(^\*\/)?\*$/, ''));
  const stated = types.some(fits) ? undefined : types.find((type) => !type.includes('*'));
  return { filename, bytes, type: stated ?? named ?? (isText ? 'text/plain' : 'application/octet-stream') };
}
