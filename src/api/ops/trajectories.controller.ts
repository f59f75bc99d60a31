import { pipeline } from 'node:stream/promises';
import { Inject, Injectable, Optional } from '@nestjs/common';
import { z } from 'zod';
import { parseWith } from '../../engine/episodes/actions.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Page } from '../../protocol/replies.js';
import { describe, wholeDocument } from '../../trajectories/export/documents.js';
import { exportLines, FORMATS } from '../../trajectories/export/export.js';
import { Archive } from '../../trajectories/store/archive.js';
import { Filter, PageRequest } from '../../trajectories/store/filter.js';
import { HttpCall, JSON_TYPE } from '../http/http-call.js';
import { Route } from '../http/route.js';

const ExportRequest = Filter.extend({
  format: z.enum(FORMATS).default('native').describe('native (the default), chat, tokens or tasks.'),
});

const described = ({ shape }: z.ZodObject<Record<string, z.ZodType>>) =>
  Object.fromEntries(
    Object.entries(shape).map(([name, field]) => [
      name,
      field.description ?? (field as z.ZodOptional<z.ZodType>).unwrap().description ?? '',
    ]),
  );

@Injectable()
export class TrajectoriesController {
  constructor(@Optional() @Inject(Archive) private readonly store?: Archive) {}

  @Route('GET', '/trajectories', {
    summary: 'List trajectories, newest first',
    query: described(PageRequest),
  })
  async list({ query }: HttpCall): Promise<string> {
    const { rows, next = null } = await this.archive().page(parseWith(PageRequest, query, 'query'));
    return toJson({ trajectories: rows.map(describe), next_cursor: next } satisfies Page);
  }

  @Route('GET', '/trajectories/export', { summary: 'Export as JSON Lines', query: described(ExportRequest) })
  export(http: HttpCall): Promise<void> {
    const { format, ...filter } = parseWith(ExportRequest, http.query, 'query');
    return stream(http, 'application/x-ndjson; charset=utf-8', exportLines(this.archive(), filter, format));
  }

  @Route('GET', '/trajectories/:id', { summary: 'One trajectory with all its steps and model calls' })
  async one(http: HttpCall): Promise<void> {
    const archive = this.archive();
    return stream(http, JSON_TYPE, wholeDocument(archive, await archive.find(http.params.id as string)));
  }

  private archive(): Archive {
    if (!this.store)
      throw new OpenEnvError('not_implemented', 'Recording is off. Set OPENENV_STORE to turn it on.');
    return this.store;
  }
}

/** A failure before the first piece is an ordinary error. A later one cuts the connection, so that it is noticed. */
async function stream({ response }: HttpCall, type: string, pieces: AsyncGenerator<string>): Promise<void> {
  const first = await pieces.next();
  response.writeHead(200, { 'content-type': type });
  if (!first.done) response.write(first.value);
  await pipeline(pieces, response);
}
