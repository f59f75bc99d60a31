/* eslint-disable @typescript-eslint/no-require-imports */
// @swc/jest keeps ES modules as they are once Jest runs with them enabled, so this calls swc itself.
const { transformSync } = require('@swc/core');

module.exports = {
  process: (source, filename) =>
    transformSync(source, {
      filename,
      swcrc: false,
      jsc: { target: 'es2022' },
      module: { type: 'commonjs' },
    }),
};
