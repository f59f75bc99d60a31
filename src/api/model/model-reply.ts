import { once } from 'node:events';
import type { Answer } from '../../models/answer.js';
import type { Dialect, Fault, Writer } from '../../models/dialects/dialect.js';
import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import { STREAM_HEADERS, type HttpCall } from '../http/http-call.js';
import { sendFault } from './faults.js';

/** The caller's side of a model call. A stream begins with the endpoint's first chunk, so an earlier failure has its status. */
export class ModelReply {
  constructor(
    private readonly http: HttpCall,
    private readonly dialect: Dialect,
    private readonly writer: Writer,
    private readonly isStream: boolean,
  ) {}

  /** Resolves when the caller can take more. */
  async more(answer: Answer, chunks: Fields[], signal: AbortSignal): Promise<void> {
    const events = this.isStream && this.writer.more(answer, chunks);
    if (events && !this.stream().write(events)) await once(this.http.response, 'drain', { signal });
  }

  end(answer: Answer): void {
    if (this.isStream) this.stream().end(this.writer.end(answer));
    else this.http.send(200, toJson(this.writer.whole(answer)));
  }

  fail(fault: Fault): void {
    if (this.http.response.headersSent) this.http.response.end(this.writer.fail(fault));
    else sendFault(this.http, this.dialect, fault);
  }

  private stream(): HttpCall['response'] {
    const { response } = this.http;
    return response.headersSent
      ? response
      : response.writeHead(200, { ...STREAM_HEADERS, 'content-type': 'text/event-stream; charset=utf-8' });
  }
}
