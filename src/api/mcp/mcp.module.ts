import { Module, type DynamicModule } from '@nestjs/common';
import { Mount } from '../http/mount.js';
import { Connections } from './connections.js';
import { McpEndpoint } from './mcp-endpoint.js';
import { McpController } from './mcp.controller.js';
import { McpGateway } from './mcp.gateway.js';
import { ResourceMetadata } from './resource-metadata.js';
import { StandardMethods } from './standard-methods.js';

/** `/mcp`, by HTTP and WebSocket, in both modes. */
@Module({})
export class McpModule {
  static for(mount: Mount): DynamicModule {
    return mount.door(McpModule, {
      controllers: [McpController],
      providers: [Connections, McpEndpoint, mount.gateway(McpGateway), ResourceMetadata, StandardMethods],
    });
  }
}
