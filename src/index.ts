export * from './authoring.js';
export { AppModule } from './app.module.js';
export type { AppOptions } from './assembly/plan-mounts.js';
export type { RunningServer, ServerOptions } from './assembly/launch.js';
export { startServer } from './assembly/start-server.js';
