export * from './authoring.js';
export { AppModule } from './app.module.js';
export type { AppOptions } from './assembly/plan-mounts.js';
export { startServer, type RunningServer, type ServerOptions } from './assembly/start-server.js';
