import { Injectable } from '@nestjs/common';
import { Definition } from '../../engine/definition/definition.js';
import { publishedSchemas } from '../../engine/definition/published-schemas.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Metadata, Schemas } from '../../protocol/replies.js';
import { Route } from '../http/route.js';
import { harnessOf } from '../../features/harness/turns.js';

@Injectable()
export class InfoController {
  constructor(
    private readonly definition: Definition,
    private readonly pool: SessionPool,
  ) {}

  @Route('GET', '/health', { summary: 'Whether the process is alive', access: 'probe', yields: true })
  health() {
    return { status: 'healthy' };
  }

  @Route('GET', '/ready', {
    summary: 'Whether the server can take new sessions',
    access: 'probe',
    yields: true,
  })
  ready() {
    requireReady(this.pool);
    return { status: 'ready' };
  }

  @Route('GET', '/metadata', { summary: 'What this environment is', access: 'public' })
  metadata(): Metadata {
    const { name, version, options, tools } = this.definition;
    const harness = harnessOf(this.definition);
    const { stepTimeoutS, idleTimeoutS, maxSessions, workers } = this.pool.served.settings;
    const { worlds } = this.pool.served.scopes;
    // Each thread has resources of its own.
    const ofResources = worlds.capacity * Math.max(1, workers);
    const byTool = [...tools.values()].flatMap(({ name, timeoutS }) =>
      timeoutS ? [[name, timeoutS] as const] : [],
    );
    return {
      name,
      description: options.description ?? '',
      version,
      readme_content: options.readme ?? null,
      author: options.author ?? null,
      documentation_url: options.documentationUrl ?? null,
      timeouts: {
        step_s: stepTimeoutS,
        tools: Object.fromEntries(byTool),
        idle_s: idleTimeoutS,
        turn_s: harness?.timeoutS,
      },
      harness: harness?.name,
      database: worlds.reportChanges || undefined,
      capacity: Math.min(ofResources, maxSessions),
      capacity_bound: (ofResources < maxSessions && worlds.capacityBound) || 'OPENENV_MAX_SESSIONS',
    };
  }

  @Route('GET', '/schema', {
    summary: 'JSON Schemas of the action, observation, state and reset',
    access: 'public',
  })
  schema(): Schemas {
    return publishedSchemas(this.definition);
  }
}

export function requireReady(pool: SessionPool): void {
  pool.refuseWhileDraining();
  if (pool.served.recorder?.healthy === false)
    throw new OpenEnvError('unavailable', 'The trajectory store is out of reach.');
}
