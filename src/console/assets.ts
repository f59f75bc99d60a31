import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { OpenEnvError } from '../protocol/errors.js';

interface Asset {
  type: string;
  etag: string;
  plain: Buffer;
  gzipped: Buffer;
}

// By way of the package's root, so that it is the same folder from src/ as from dist/.
const FOLDER = new URL('../../dist/console/assets/', import.meta.url);
const TYPES = new Map([
  ['console.js', 'text/javascript'],
  ['console.css', 'text/css'],
  ['icon.svg', 'image/svg+xml'],
  ['licenses.txt', 'text/plain'],
]);

const loaded = new Map<string, Asset>();

/** One of the bundle's files. It is read on first use, so a server that nobody looks at pays nothing. */
export async function loadAsset(name: string): Promise<Asset> {
  const type = TYPES.get(name);
  if (!type) throw new OpenEnvError('not_found', 'Not Found');
  let asset = loaded.get(name);
  if (!asset) {
    const plain = await readFile(new URL(name, FOLDER)).catch(() => {
      throw new OpenEnvError('not_found', 'The console is not built. Run "npm run build".');
    });
    const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
    asset = { type: `${type}; charset=utf-8`, etag, plain, gzipped: await promisify(gzip)(plain) };
    loaded.set(name, asset);
  }
  return asset;
}
