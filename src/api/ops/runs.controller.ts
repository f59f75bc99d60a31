import { Inject, Injectable, Optional } from '@nestjs/common';
import { z } from 'zod';
import { parseWith } from '../../engine/episodes/actions.js';
import type { Comparison, RunList, RunSummary, Statistics } from '../../protocol/runs.js';
import type { Runs } from '../../trajectories/runs/runs.js';
import { Amount, Filter, PageRequest } from '../../trajectories/store/filter.js';
import { RUNS } from '../../trajectories/store/readers.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';
import { described, recorded } from './store-routes.js';

// These two read every step of a trajectory, which is too slow for a figure over all of them.
const OfRows = Filter.omit({ caller: true, tool: true });
const Figures = OfRows.extend({
  by: z.string().min(1).optional().describe('Also group by this field of the task.'),
  pass: Amount.default(1).describe('The total reward that counts as a pass; 1 by default.'),
});
const Name = z.string().optional().describe("Replaces the run's name in the path, which can't hold . or ..");
const OfRun = Figures.omit({ run: true }).extend({ name: Name });
const OfTwo = Figures.omit({ run: true, pass: true }).extend({ a: Name, b: Name });
const ListRequest = OfRows.extend({
  limit: PageRequest.shape.limit,
  offset: Amount.pipe(z.int().min(0)).default(0).describe('How many runs to skip.'),
});

@Injectable()
export class RunsController {
  constructor(@Optional() @Inject(RUNS) private readonly runs?: Runs) {}

  @Route('GET', '/runs', {
    summary: 'List runs, the latest first',
    query: described(ListRequest),
    yields: true,
  })
  list({ query }: HttpCall): Promise<RunList> {
    const { limit, offset, ...filter } = parseWith(ListRequest, query, 'query');
    return recorded(this.runs).list(filter, limit, offset);
  }

  @Route('GET', '/runs/:run', {
    summary: "A run's figures, over all its episodes",
    query: described(OfRun),
    yields: true,
  })
  one({ query, params }: HttpCall): Promise<RunSummary> {
    const { name, by, pass, ...filter } = parseWith(OfRun, query, 'query');
    return recorded(this.runs).summary(name ?? (params.run as string), filter, { by, pass });
  }

  @Route('GET', '/runs/:a/compare/:b', {
    summary: 'Two runs, paired by task',
    query: described(OfTwo),
    yields: true,
  })
  compare({ query, params }: HttpCall): Promise<Comparison> {
    const { a, b, by, ...filter } = parseWith(OfTwo, query, 'query');
    return recorded(this.runs).compare(a ?? (params.a as string), b ?? (params.b as string), filter, by);
  }

  @Route('GET', '/trajectories/summary', {
    summary: "A run's figures, over any trajectories",
    query: described(Figures),
  })
  summary({ query }: HttpCall): Promise<Statistics> {
    const { by, pass, ...filter } = parseWith(Figures, query, 'query');
    return recorded(this.runs).statistics(filter, { by, pass });
  }
}
