import '../world/clock/stand-ins.js';
export { testEnvironment, type TestEnvironment, type TestOptions } from './test-environment.js';
export type { Override } from '../authoring/decorators.js';
