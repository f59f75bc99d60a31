import type { EnvironmentOptions } from '../../authoring/decorators.js';
import type { Extension } from '../../engine/definition/extension.js';
import type { Mode } from '../../protocol/wire.js';
import { InstanceSandbox } from '../../world/sandbox/instance-sandbox.js';
import { TAKE_SANDBOX, type SandboxPlan } from '../../world/sandbox/plan.js';
import { Sandbox } from '../../world/sandbox/sandbox.js';

/** Gives each instance a sandbox, where a provider, a tool provider or another feature uses one. */
export function sandboxExtension(plan: SandboxPlan, { fakes }: EnvironmentOptions, mode: Mode): Extension {
  return {
    ownProviders: [{ provide: Sandbox, useClass: InstanceSandbox }],
    onScanned(modules) {
      modules.offer(Sandbox);
      if (modules.injects(Sandbox, InstanceSandbox)) plan.use();
    },
    beforeDiscovery(toolProviders) {
      for (const each of toolProviders)
        if (TAKE_SANDBOX in each) (each[TAKE_SANDBOX] as (plan: SandboxPlan) => void)(plan);
      // The option may be meant for the real sandbox behind a fake, or for a provider that only production has.
      if (mode === 'simulation' && !fakes?.some(({ provide }) => provide === Sandbox)) plan.requireUse();
      return plan.check();
    },
    onBuilt(built) {
      if (plan.isUsed) built.addResource(plan);
    },
  };
}
