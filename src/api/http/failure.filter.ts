import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { ServedEnvironment } from '../../engine/registry/served-environment.js';
import { sendFailure } from './http-failure.js';

/** Maps whatever a route throws to HTTP. */
@Catch()
export class FailureFilter implements ExceptionFilter {
  constructor(private readonly served: ServedEnvironment) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    // Nest's own 404, or the refusal of a host application's global guard.
    if (error instanceof HttpException) void reply.code(error.getStatus()).send({ detail: error.message });
    else {
      const failure = this.served.refuse(error, { request_id: reply.request.id });
      // Only the routes of infrastructure may quote an exception.
      const { openenv } = reply.request.routeOptions.config as { openenv?: { access?: string } };
      const trusted = openenv && (openenv.access ?? 'infrastructure') === 'infrastructure';
      sendFailure(reply, failure, trusted ? undefined : { detail: failure.publicMessage });
    }
  }
}
