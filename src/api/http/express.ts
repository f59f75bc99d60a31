import type { IncomingMessage, ServerResponse } from 'node:http';
import readBody from 'raw-body';
import { HttpCall } from './http-call.js';
import { requestId, type BodyRoute, type Platform } from './platform.js';

type Middleware = (request: IncomingMessage, response: ServerResponse, next: () => void) => void;

/** As much of Express 5 as is used here. */
export interface Express {
  router: { stack: unknown[] };
  route(path: string): Record<string, (handler: Middleware) => void>;
}

const bodies = new WeakMap<IncomingMessage, Buffer>();

export class ExpressCall extends HttpCall {
  readonly id = requestId(this.request);

  get params(): HttpCall['params'] {
    return Reflect.get(this.request, 'params') as HttpCall['params'];
  }

  get body(): Buffer | undefined {
    return bodies.get(this.request);
  }
}

export class ExpressPlatform implements Platform {
  constructor(private readonly express: Express) {}

  /** Express takes the first route that fits, so `/:env/tasks` would take a host's `/projects/tasks`. */
  adapt(path: string, name: string): string {
    return path.replace(':env', name).replace(/\*$/, '*rest');
  }

  /** Such a route is there already, and so comes before ours. */
  has(): boolean {
    return false;
  }

  /** Express's parsers pass over a request that has been read, so ours goes before them all. */
  keepBodiesRaw(routes: BodyRoute[]): void {
    const { stack } = this.express.router;
    for (const route of routes) {
      this.express.route(route.path)[route.method.toLowerCase()]?.((request, response, next) => {
        readBody(request, { limit: route.limit, length: request.headers['content-length'] }).then(
          (body) => {
            bodies.set(request, body);
            next();
          },
          (error: readBody.RawBodyError) =>
            route.refuse(new ExpressCall(request, response), error, error.type === 'entity.too.large'),
        );
      });
      stack.unshift(stack.pop());
    }
  }
}
