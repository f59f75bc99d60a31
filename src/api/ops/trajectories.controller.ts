import { pipeline } from 'node:stream/promises';
import { Inject, Injectable, Optional } from '@nestjs/common';
import { parseWith } from '../../engine/episodes/actions.js';
import type { Count, Page } from '../../protocol/replies.js';
import { describe, wholeDocument } from '../../trajectories/export/documents.js';
import { Export } from '../../trajectories/export/export.js';
import { ExportOptions } from '../../trajectories/export/options.js';
import type { Archive } from '../../trajectories/store/archive.js';
import { Filter, PageRequest } from '../../trajectories/store/filter.js';
import { ARCHIVE } from '../../trajectories/store/readers.js';
import { HttpCall, JSON_TYPE } from '../http/http-call.js';
import { Route } from '../http/route.js';
import { described, recorded } from './store-routes.js';

const ExportRequest = Filter.extend(ExportOptions.shape);

@Injectable()
export class TrajectoriesController {
  constructor(@Optional() @Inject(ARCHIVE) private readonly store?: Archive) {}

  @Route('GET', '/trajectories', {
    summary: 'List trajectories, newest first',
    query: described(PageRequest),
  })
  async list({ query }: HttpCall): Promise<Page> {
    const { rows, next = null } = await recorded(this.store).page(parseWith(PageRequest, query, 'query'));
    return { trajectories: rows.map(describe), next_cursor: next };
  }

  @Route('GET', '/trajectories/export', { summary: 'Export as JSON Lines', query: described(ExportRequest) })
  export(http: HttpCall): Promise<void> {
    const request = parseWith(ExportRequest, http.query, 'query');
    return stream(
      http,
      'application/x-ndjson; charset=utf-8',
      new Export(recorded(this.store), request, request).lines(),
    );
  }

  @Route('GET', '/trajectories/count', {
    summary: 'Count trajectories, unless the filter must read their steps',
    query: described(Filter),
  })
  async count({ query }: HttpCall): Promise<Count> {
    return { count: (await recorded(this.store).count(parseWith(Filter, query, 'query'))) ?? null };
  }

  @Route('GET', '/trajectories/:id', { summary: 'One trajectory with all its steps and model calls' })
  async one(http: HttpCall): Promise<void> {
    const archive = recorded(this.store);
    return stream(http, JSON_TYPE, wholeDocument(archive, await archive.find(http.params.id as string)));
  }
}

/** A failure before the first piece is an ordinary error. A later one cuts the connection, so that it is noticed. */
async function stream({ response }: HttpCall, type: string, pieces: AsyncGenerator<string>): Promise<void> {
  const first = await pieces.next();
  response.writeHead(200, { 'content-type': type });
  if (!first.done) response.write(first.value);
  await pipeline(pieces, response);
}
