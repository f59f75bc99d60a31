import { Inject, Injectable } from '@nestjs/common';
import { Registry } from '../../engine/sessions/registry.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';
import { requireReady } from './info.controller.js';
import { Metrics, PROMETHEUS_TYPE } from './metrics.js';

export const NAMES = Symbol('names');

/** The routes of a server as a whole, where it has several environments. */
@Injectable()
export class RootController {
  constructor(
    private readonly registry: Registry,
    @Inject(NAMES) private readonly names: string[],
  ) {}

  @Route('GET', '/health', { summary: 'Whether the process is alive', access: 'probe', yields: true })
  health() {
    return { status: 'healthy' };
  }

  @Route('GET', '/ready', {
    summary: 'Whether every environment can take new sessions',
    access: 'probe',
    yields: true,
  })
  ready() {
    this.pools().forEach(requireReady);
    return { status: 'ready' };
  }

  @Route('GET', '/metrics', { summary: 'The metrics of every environment', yields: true })
  async metrics(http: HttpCall): Promise<void> {
    http.send(200, await Metrics.renderAll(this.pools()), PROMETHEUS_TYPE);
  }

  @Route('GET', '/list_environments', { summary: "The environments' names" })
  environments(): string[] {
    return this.names;
  }

  private pools(): SessionPool[] {
    return this.names.flatMap((name) => this.registry.named(name) ?? []);
  }
}
