import { createRequire } from 'node:module';

export const { version: PACKAGE_VERSION } = createRequire(import.meta.url)('../../package.json') as {
  version: string;
};
