export * from './authoring.js';
export { AppModule, type AppOptions } from './app.module.js';
export { startServer, type RunningServer, type ServerOptions } from './assembly/start-server.js';
export type { McpConfig, McpServerConfig } from './environments/mcp/config.js';
export { McpServers } from './environments/mcp/mcp-servers.js';
