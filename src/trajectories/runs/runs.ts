import { resolve } from 'node:path';
import type { OnApplicationShutdown } from '@nestjs/common';
import { sql } from 'kysely';
import pLimit from 'p-limit';
import { OpenEnvError, quote } from '../../protocol/errors.js';
import type { Comparison, RunList, RunSummary, Statistics } from '../../protocol/runs.js';
import { Archive, readingFailed } from '../store/archive.js';
import type { Filter } from '../store/filter.js';
import { openDatabase, sqlitePathOf } from '../store/open-database.js';
import type { Database } from '../store/tables.js';
import { compareRuns } from './comparison.js';
import { rowsOf, selection, TOTALS, withTimes, type TotalsRow } from './selection.js';
import { summarise, type SummaryOptions } from './summary.js';

/** Figures over many episodes. They are worked out one at a time, on a connection that recording never waits for. */
export class Runs implements OnApplicationShutdown {
  private db?: Database;
  private readonly queue = pLimit(1);
  private readonly url: string;

  /** A store in memory has only one connection, which is `shared`. */
  constructor(
    url: string,
    private readonly shared?: Database,
  ) {
    // The file is opened at the first request, by when a host may have changed its working folder.
    const path = sqlitePathOf(url);
    this.url = path ? `sqlite:${resolve(path)}` : url;
  }

  list(filter: Filter, limit: number, offset = 0): Promise<RunList> {
    return this.reading(async (db) => {
      const labelled = sql`${selection(db, filter)} where run is not null`;
      const rows = await rowsOf<TotalsRow & { run: string }>(
        db,
        sql`select run, ${TOTALS} from ${labelled}
            group by run order by last_at desc, run limit ${limit} offset ${offset}`,
      );
      const places = await rowsOf<{ run: string; environment: string }>(
        db,
        sql`select distinct run, environment from ${labelled} order by 2`,
      );
      const environments = new Map<string, string[]>();
      for (const { run, environment } of places)
        environments.set(run, [...(environments.get(run) ?? []), environment]);
      const runs = rows.map(({ run, ...totals }) => ({
        run: JSON.parse(run) as string,
        environments: environments.get(run) ?? [],
        ...withTimes(totals),
      }));
      return { runs, total: environments.size };
    });
  }

  statistics(filter: Filter, options: SummaryOptions): Promise<Statistics> {
    return this.reading((db) => summarise(db, selection(db, filter), options));
  }

  summary(run: string, filter: Filter, options: SummaryOptions): Promise<RunSummary> {
    return this.reading(async (db) => ({
      run,
      ...(await summarise(db, await episodesOf(db, run, filter), options)),
    }));
  }

  compare(a: string, b: string, filter: Filter, by?: string): Promise<Comparison> {
    return this.reading(async (db) => {
      const side = async (run: string) => ({ run, episodes: await episodesOf(db, run, filter) });
      return compareRuns(db, await side(a), await side(b), by);
    });
  }

  onApplicationShutdown(): Promise<void> {
    return this.queue(async () => this.db?.destroy());
  }

  /** All of one answer is of one moment. */
  private reading<T>(read: (db: Database) => Promise<T>): Promise<T> {
    return this.queue(async () => {
      const db = this.shared ?? (this.db ??= await openDatabase(this.url, { onlyToRead: true }));
      return db.transaction().setAccessMode('read only').setIsolationLevel('repeatable read').execute(read);
    }).catch(readingFailed);
  }
}

async function episodesOf(db: Database, run: string, filter: Filter) {
  const format = await new Archive(db).format();
  if (
    format !== 1 &&
    (await rowsOf(db, sql`select id from ${selection(db, { run }, format)} limit 1`)).length > 0
  )
    return selection(db, { ...filter, run }, format);
  throw new OpenEnvError('not_found', `Unknown run ${quote(run)}: no stored episode has that label.`);
}
