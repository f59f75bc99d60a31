import { environmentOptionsOf, type EnvironmentClass } from '../authoring/decorators.js';
import type { Settings } from '../config/settings.js';
import type { Extension } from '../engine/definition/extension.js';
import { SandboxPlan } from '../world/sandbox/plan.js';
import { appExtension } from './app/app.js';
import { authenticatorExtension } from './authenticator/authenticator.js';
import { auditExtension } from './audit/audit.js';
import { chatModelExtension } from './chat-model/chat-model.js';
import { codeModeExtension } from './code-mode/code-mode.js';
import { finalAnswerExtension } from './final-answer/final-answer.js';
import { harnessExtension } from './harness/harnesses.js';
import { prismaExtension } from './prisma/prisma.js';
import { sandboxExtension } from './sandbox/sandbox.js';
import { Tracing } from './tracing/tracing.js';

/** Every feature's addition to one environment. */
export function extensionsOf(environment: EnvironmentClass, settings: Settings): Extension[] {
  const { mode, variables } = settings;
  const options = environmentOptionsOf(environment);
  const { harness, codeMode } = options ?? {};
  const sandbox = new SandboxPlan(options?.sandbox);
  return [
    { providers: [Tracing] },
    auditExtension(mode),
    ...(options
      ? [
          sandboxExtension(sandbox, options, mode),
          appExtension(options, settings),
          authenticatorExtension(options, settings),
          finalAnswerExtension(options, mode),
        ]
      : []),
    chatModelExtension(environment),
    prismaExtension(mode),
    codeModeExtension(environment, codeMode, mode),
    harnessExtension(harness, sandbox, variables.OPENENV_HARNESS),
  ];
}
