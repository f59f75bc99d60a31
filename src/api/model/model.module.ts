import { Module, type DynamicModule } from '@nestjs/common';
import { Mount } from '../http/mount.js';
import { ModelGateway } from './model-gateway.js';
import { ModelController } from './model.controller.js';

/** The model gateway, in both modes, where the settings name an endpoint. */
@Module({})
export class ModelModule {
  static for(mount: Mount): DynamicModule {
    return mount.door(ModelModule, { controllers: [ModelController], providers: [ModelGateway] });
  }
}
