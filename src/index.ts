export * from './authoring.js';
export { AppModule, type AppOptions } from './app.module.js';
export { startServer, type RunningServer, type ServerOptions } from './assembly/start-server.js';
