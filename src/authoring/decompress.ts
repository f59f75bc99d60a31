import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';

/** By a file's last extension. Each library is loaded at its first use. */
const DECOMPRESSORS: Record<string, (bytes: Buffer<ArrayBuffer>) => Uint8Array | Promise<Uint8Array>> = {
  gz: (bytes) => gunzipSync(bytes),
  zst: async (bytes) => (await import('fzstd')).decompress(bytes),
  bz2: async (bytes) => (await import('seek-bzip')).default.decode(bytes, undefined, true),
  async xz(bytes) {
    const { XzReadableStream } = (await import('xz-decompress')).default;
    return buffer(new XzReadableStream(new Blob([bytes]).stream()));
  },
  async zip(bytes) {
    // Finder adds a folder of its own.
    const filter = ({ name }: { name: string }) => !/^__MACOSX\/|\/$/.test(name);
    const [file, ...others] = Object.values((await import('fflate')).unzipSync(bytes, { filter }));
    if (!file || others.length > 0) throw new Error('a zip archive must hold exactly one file');
    return file;
  },
};

export const COMPRESSED = new RegExp(`\\.(${Object.keys(DECOMPRESSORS).join('|')})$`, 'i');

export function decompressed(path: string, bytes: Buffer<ArrayBuffer>): Uint8Array | Promise<Uint8Array> {
  return DECOMPRESSORS[COMPRESSED.exec(path)?.[1]?.toLowerCase() ?? '']?.(bytes) ?? bytes;
}
