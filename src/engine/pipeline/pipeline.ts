import { AsyncResource } from 'node:async_hooks';
import {
  ForbiddenException,
  type CanActivate,
  type ExceptionFilter,
  type NestInterceptor,
  type PipeTransform,
  type Type,
} from '@nestjs/common';
import { FILTER_CATCH_EXCEPTIONS } from '@nestjs/common/constants.js';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { defer, isObservable, mergeAll, of, type Observable } from 'rxjs';
import { andThen, isThenable, type Caller } from '../../authoring/hooks.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Enhanced } from '../definition/enhancers.js';
import { userOf, type Scope } from '../scopes/scopes.js';
import { Interruption, type Call } from '../calls/call.js';
import { ValidatorFailed } from '../calls/validate.js';
import { refusalOfBody } from './http-exceptions.js';
import { lastOf } from './observables.js';
import { StandInResponse } from './stand-in-response.js';

type Stage = (value: unknown) => unknown;

/** One call through a member's guards, interceptors, pipes and filters, in Nest's order. */
export class Pipeline {
  private readonly request: { user: unknown; body: unknown; caller: Caller; headers: object };
  private readonly response = new StandInResponse();
  private readonly context: ExecutionContextHost;

  constructor(
    private readonly enhanced: Enhanced,
    private readonly scope: Scope,
    private readonly call: Call,
    body: unknown,
  ) {
    const { caller } = call;
    this.request = { user: scope.request?.user ?? userOf(caller), body, caller, headers: {} };
    // Its type stays 'http', since many guards let any other through.
    this.context = new ExecutionContextHost([this.request, this.response], enhanced.target, enhanced.handler);
  }

  /** `check` is the member's schema, and `handle` the member. */
  async run(check: Stage, handle: Stage): Promise<unknown> {
    const { request, scope } = this;
    try {
      for (const guard of this.built<CanActivate>('guards')) {
        const verdict = andThen(guard.canActivate(this.context), (value) => lastOf(value, this.call));
        if (!(isThenable(verdict) ? await verdict : verdict))
          throw new ForbiddenException('Forbidden resource');
      }
      // A guard may have put the application's own user there.
      if (scope.request && !this.call.interruption) scope.request.user = request.user;
      const checked = check(request.body);
      request.body = isThenable(checked) ? await checked : checked;
      const piped = () => andThen(this.pipe(), handle);
      const interceptors = this.built<NestInterceptor>('interceptors');
      return await (interceptors.length > 0
        ? lastOf(this.intercept(interceptors, piped), this.call)
        : piped());
    } catch (error) {
      return this.filter(error);
    }
  }

  private pipe(): unknown {
    const metadata = { type: 'body', metatype: this.enhanced.metatype, data: undefined } as const;
    return this.built<PipeTransform>('pipes').reduce<unknown>(
      (value, pipe) => andThen(value, (input) => pipe.transform(input, metadata) as unknown),
      this.request.body,
    );
  }

  private intercept([first, ...rest]: NestInterceptor[], handle: () => unknown): Observable<unknown> {
    const start = async () => {
      if (!first) return of(await handle());
      const stream: unknown = await first.intercept(this.context, {
        handle: () => this.intercept(rest, handle),
      });
      return isObservable(stream) ? stream : of(stream);
    };
    // In the async context in which an interceptor asked for it, as in Nest.
    return defer(AsyncResource.bind(start)).pipe(mergeAll());
  }

  /** A filter may throw, write a response as over HTTP, or return a value. If it does none, the exception stands. */
  private async filter(error: unknown): Promise<unknown> {
    const isOurs =
      error instanceof OpenEnvError || error instanceof Interruption || error instanceof ValidatorFailed;
    const filter = isOurs
      ? undefined
      : this.built<ExceptionFilter>('filters').find((each) => catches(each, error));
    if (!filter) throw error;
    const returned = await lastOf(await filter.catch(error, this.context), this.call);
    const { headersSent, statusCode, body } = this.response;
    if (headersSent && statusCode < 400) return body;
    if (headersSent && statusCode < 500) throw refusalOfBody(statusCode, body, error);
    if (headersSent || returned === undefined || returned === this.response) throw error;
    return returned;
  }

  private built<T>(kind: 'guards' | 'interceptors' | 'pipes' | 'filters'): T[] {
    return this.enhanced[kind].map((each) => (this.scope.enhancers.get(each) ?? each) as T);
  }
}

function catches(filter: ExceptionFilter, error: unknown): boolean {
  const types = (Reflect.getMetadata(FILTER_CATCH_EXCEPTIONS, filter.constructor) ?? []) as Type[];
  return types.length === 0 || types.some((type) => error instanceof type);
}
