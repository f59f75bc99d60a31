import { Module, type DynamicModule } from '@nestjs/common';
import type { Mode } from '../../protocol/wire.js';
import { Mount } from '../http/mount.js';
import { Entrance } from './entrance.js';
import { HarnessGateway } from './harness.gateway.js';

/** What a harness reaches the server by and, in production, `/harness`. */
@Module({})
export class HarnessModule {
  static for(mount: Mount, mode: Mode): DynamicModule {
    const gateways = mode === 'production' ? [mount.gateway(HarnessGateway)] : [];
    return mount.door(HarnessModule, { providers: [Entrance, ...gateways] });
  }
}
