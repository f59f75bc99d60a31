// MCP-Nest at its quickest: on Fastify, with lasting sessions, JSON replies and no log.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Payload } from '@nestjs/microservices';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { McpController, McpStrategy, StreamableHttpTransport, Tool } from '@rekog/mcp-nest';
import { z } from 'zod';

class Echo {
  echo({ message }) {
    return { content: [{ type: 'text', text: message }] };
  }
}
class App {}

const tool = {
  name: 'echo_message',
  description: 'Return the message.',
  parameters: z.object({ message: z.string() }),
};
Payload()(Echo.prototype, 'echo', 0);
Tool(tool)(Echo.prototype, 'echo', Object.getOwnPropertyDescriptor(Echo.prototype, 'echo'));
McpController()(Echo);
Module({ controllers: [Echo] })(App);

const strategy = new McpStrategy({
  name: 'echo',
  version: '1',
  logging: false,
  transports: [new StreamableHttpTransport({ statefulMode: true, enableJsonResponse: true })],
});
const app = await NestFactory.create(App, new FastifyAdapter(), { logger: false });
strategy.setHttpAdapter(app.getHttpAdapter());
app.connectMicroservice({ strategy });
await app.startAllMicroservices();
await app.listen(process.env.PORT, '127.0.0.1');
