import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './server.js';

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');

/** A page's code blocks, each with the text between it and the block before. */
export const blocksOf = (page) =>
  [...read(page).matchAll(/([^]*?)^```(\w*)\n([^]*?)^```$/gmy)].map(([, before, language, code]) => ({
    before,
    language,
    code,
  }));

/** The commands of a shell block, one for each entry, without comments. */
export const commandsOf = (code) =>
  code
    .replaceAll('\\\n', '')
    .split('\n')
    .map((line) => line.replace(/(^| +)# .*/, ''))
    .filter(Boolean);

/** The commands of all of a page's shell blocks. */
export const shellCommandsOf = (page) =>
  blocksOf(page).flatMap(({ language, code }) => (language === 'sh' ? commandsOf(code) : []));
