import { createRequire } from 'node:module';
import { StartupError } from '../../protocol/errors.js';

const majorOf = (name: string) =>
  parseInt((createRequire(import.meta.url)(`@nestjs/${name}/package.json`) as { version: string }).version);

/** Beside an older Nest, npm still installs the newest of these packages for us, which only our own server loads. */
export function loadNestPackage<T>(name: string, load: () => Promise<T>): Promise<T> {
  const major = majorOf('core');
  if (majorOf(name) === major) return load();
  const names = ['platform-fastify', 'platform-ws', 'websockets'].map((each) => `@nestjs/${each}@${major}`);
  throw new StartupError(
    `A server of its own on Nest ${major} needs that version of Nest's adapters: npm install ${names.join(' ')}`,
  );
}

/** Whether Nest can load its default WebSocket adapter. */
export function hasSocketIo(): boolean {
  try {
    const websockets = createRequire(createRequire(import.meta.url).resolve('@nestjs/core')).resolve(
      '@nestjs/websockets',
    );
    return Boolean(createRequire(websockets).resolve('@nestjs/platform-socket.io'));
  } catch {
    return false;
  }
}
