// Libraries of many files, which synchronous code needs only at times. Each is loaded by its first call.
import { createRequire } from 'node:module';
import type { FormatsPlugin } from 'ajv-formats';

const require = createRequire(import.meta.url);

export const classValidator = () => require('class-validator') as typeof import('class-validator');
export const classTransformer = () => require('class-transformer') as typeof import('class-transformer');
export const dtoConverter = () =>
  require('class-validator-jsonschema') as typeof import('class-validator-jsonschema');

export const ajvDraft7 = () => (require('ajv') as typeof import('ajv')).Ajv;
export const ajv2020 = () => (require('ajv/dist/2020.js') as typeof import('ajv/dist/2020.js')).Ajv2020;
export const ajvFormats = () => (require('ajv-formats') as { default: FormatsPlugin }).default;
