import { Catch, HttpException, Injectable, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { toJson } from '../../protocol/json.js';
import { callIn } from './adapters.js';
import { HttpCall } from './http-call.js';
import { sendFailure } from './http-failure.js';

/** Maps whatever a route throws to HTTP. */
@Catch()
@Injectable()
export class FailureFilter implements ExceptionFilter {
  constructor(private readonly served: ServedEnvironment) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const http = callIn(host);
    // Such as a host's interceptor that gave up waiting. The route still answers.
    if (!http.taken) this.send(http, error);
  }

  send(http: HttpCall, error: unknown): void {
    // A reply that has begun can only be cut, so that its caller notices.
    if (http.response.headersSent) return void http.response.destroy();
    // The refusal of a host application's global guard.
    if (error instanceof HttpException)
      return http.send(error.getStatus(), toJson({ detail: error.message }));
    const failure = this.served.refuse(error, { request_id: http.id });
    if (http.refuse) return http.refuse(http, failure);
    sendFailure(http, failure, http.trusted ? undefined : toJson({ detail: failure.publicMessage }));
  }
}
