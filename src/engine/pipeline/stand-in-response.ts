/** What `getResponse()` gives. It takes what a filter writes in Express's or Fastify's words, and drops headers. */
export class StandInResponse {
  statusCode = 200;
  headersSent = false;
  body: unknown;

  status(code: number): this {
    this.statusCode = code;
    return this;
  }

  code(code: number): this {
    return this.status(code);
  }

  send(body?: unknown): this {
    this.headersSent = true;
    this.body = body;
    return this;
  }

  json(body?: unknown): this {
    return this.send(body);
  }

  end(body?: unknown): this {
    return this.send(body);
  }

  getHeader(): undefined {
    return undefined;
  }
}

for (const name of ['header', 'headers', 'set', 'setHeader', 'removeHeader', 'type']) {
  Reflect.set(StandInResponse.prototype, name, function (this: StandInResponse) {
    return this;
  });
}
