import { environmentOptionsOf, type EnvironmentClass } from '../authoring/decorators.js';
import type { Settings } from '../config/settings.js';
import type { Extension } from '../engine/definition/extension.js';
import { auditExtension } from './audit/audit.js';
import { codeModeExtension } from './code-mode/code-mode.js';
import { harnessExtension } from './harness/harnesses.js';
import { Tracing } from './tracing/tracing.js';

/** Every feature's addition to one environment. */
export function extensionsOf(environment: EnvironmentClass, { mode, variables }: Settings): Extension[] {
  const { harness, codeMode } = environmentOptionsOf(environment) ?? {};
  return [
    { providers: [Tracing] },
    auditExtension(mode),
    codeModeExtension(environment, codeMode, mode),
    harnessExtension(harness, variables.OPENENV_HARNESS),
  ];
}
