import { Module, type DynamicModule } from '@nestjs/common';
import { Mount } from '../http/mount.js';
import { WsGateway } from './ws.gateway.js';

/** `/ws`, in both modes. */
@Module({})
export class GatewayModule {
  static for(mount: Mount): DynamicModule {
    return mount.door(GatewayModule, { providers: [mount.gateway(WsGateway)] });
  }
}
