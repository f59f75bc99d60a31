import { sql } from 'kysely';
import { StartupError } from '../../protocol/errors.js';
import { LAST_TOOL_ERRORS } from './statements.js';
import type { Database } from './tables.js';

const NUMBER = 'double precision';

/** Entry N takes a store from format N to N + 1. A released entry never changes. */
const MIGRATIONS: ((db: Database, isPostgres: boolean) => Promise<void>)[] = [
  async ({ schema }, isPostgres) => {
    await schema
      .createTable('openenv_trajectories')
      .addColumn('id', 'text', (column) => column.primaryKey())
      .addColumn('environment', 'text')
      .addColumn('version', 'text')
      .addColumn('mode', 'text')
      .addColumn('seed', 'text')
      .addColumn('episode_id', 'text')
      .addColumn('split', 'text')
      .addColumn('task_index', 'integer')
      .addColumn('parent_id', 'text')
      .addColumn('parent_step', 'integer')
      .addColumn('catalog', 'text')
      .addColumn('writer', 'text')
      .addColumn('started_at', NUMBER)
      .addColumn('ended_at', NUMBER)
      .addColumn('end_reason', 'text')
      .addColumn('step_count', 'integer')
      .addColumn('total_reward', NUMBER)
      .execute();
    for (const column of ['end_reason', 'episode_id', 'task_index', 'parent_id']) {
      const index = schema
        .createIndex(`openenv_by_${column}`)
        .on('openenv_trajectories')
        .columns([column, 'id']);
      await (column === 'end_reason' ? index : index.where(column, 'is not', null)).execute();
    }
    await schema
      .createTable('openenv_chunks')
      .addColumn('id', isPostgres ? 'bigserial' : 'integer', (column) => column.primaryKey())
      .addColumn('trajectory_id', 'text')
      .addColumn('first_idx', 'integer')
      .addUniqueConstraint('openenv_chunks_key', ['trajectory_id', 'first_idx'])
      .execute();
    // The small columns come first, so that SQLite reads them without a large step's overflow pages.
    await schema
      .createTable('openenv_steps')
      .addColumn('chunk', 'bigint')
      .addColumn('idx', 'integer')
      .addColumn('bytes', 'integer')
      .addColumn('total_reward', NUMBER)
      .addColumn('details', 'text')
      .addColumn('action', 'text')
      .addColumn('observation', 'text')
      .addPrimaryKeyConstraint('openenv_steps_key', ['chunk', 'idx'])
      .execute();
    await schema
      .createTable('openenv_catalogs')
      .addColumn('hash', 'text', (column) => column.primaryKey())
      .addColumn('tools', 'text')
      .execute();
    await schema
      .createTable('openenv_writers')
      .addColumn('id', 'text', (column) => column.primaryKey())
      .addColumn('seen_at', NUMBER)
      .addColumn('bytes', NUMBER)
      .execute();
  },
  async ({ schema }) => {
    await schema
      .createTable('openenv_parts')
      .addColumn('chunk', 'bigint')
      .addColumn('idx', 'integer')
      .addColumn('part', 'integer')
      .addColumn('text', 'text')
      .addPrimaryKeyConstraint('openenv_parts_key', ['chunk', 'idx', 'part'])
      .execute();
    await schema
      .createTable('openenv_model_calls')
      .addColumn('trajectory_id', 'text')
      .addColumn('idx', 'integer')
      .addColumn('bytes', 'integer')
      .addColumn('details', 'text')
      .addColumn('fresh', 'text')
      .addPrimaryKeyConstraint('openenv_model_calls_key', ['trajectory_id', 'idx'])
      .execute();
    for (const column of ['labels', 'run', 'run_group', 'played_by', 'task_digest', 'components'])
      await schema.alterTable('openenv_trajectories').addColumn(column, 'text').execute();
    await schema
      .createIndex('openenv_by_run')
      .on('openenv_trajectories')
      .columns(['run', 'id'])
      .where('run', 'is not', null)
      .execute();
  },
  async (db) => {
    const { schema } = db;
    await schema
      .createTable('openenv_changes')
      .addColumn('trajectory_id', 'text', (column) => column.primaryKey())
      .addColumn('bytes', 'integer')
      .addColumn('is_truncated', 'integer')
      .addColumn('changes', 'text')
      .execute();
    for (const [column, type] of [
      ['tool_errors', 'integer'],
      ['model', 'text'],
      ['attempt_of', 'text'],
      ['replaced_step', 'integer'],
    ] as const)
      await schema.alterTable('openenv_trajectories').addColumn(column, type).execute();
    await schema
      .createIndex('openenv_by_attempt_of')
      .on('openenv_trajectories')
      .column('attempt_of')
      .where('attempt_of', 'is not', null)
      .execute();
    await db
      .updateTable('openenv_trajectories')
      .set({ tool_errors: LAST_TOOL_ERRORS })
      .where(sql<boolean>`end_reason is not null and ${LAST_TOOL_ERRORS} > 0`)
      .execute();
  },
];

/** Whether a store can be used as it is. Every format so far only adds to the one before, so a reader takes any. */
export async function isUsable(db: Database, isPostgres: boolean, onlyToRead: boolean): Promise<boolean> {
  const formatTable = isPostgres
    ? sql`select 1 where to_regclass('openenv_format') is not null`
    : sql`select 1 from sqlite_master where name = 'openenv_format'`;
  const { rows } = await formatTable.execute(db);
  const row =
    rows.length > 0 ? await db.selectFrom('openenv_format').select('version').executeTakeFirst() : undefined;
  if (!onlyToRead) return row?.version === MIGRATIONS.length;
  if (!row) throw new StartupError('no server has recorded to it');
  refuseNewer(row.version);
  return true;
}

function refuseNewer(version: number): void {
  if (version <= MIGRATIONS.length) return;
  throw new StartupError(
    `it has format ${version}, and this release reads up to format ${MIGRATIONS.length}; upgrade openenv-nest`,
  );
}

/** Brings a store to the current format. `db` is a transaction that holds the store's lock. */
export async function migrate(db: Database, isPostgres: boolean): Promise<void> {
  await db.schema.createTable('openenv_format').ifNotExists().addColumn('version', 'integer').execute();
  const { version = 0 } = (await db.selectFrom('openenv_format').select('version').executeTakeFirst()) ?? {};
  refuseNewer(version);
  for (const migration of MIGRATIONS.slice(version)) await migration(db, isPostgres);
  if (version === MIGRATIONS.length) return;
  await db.deleteFrom('openenv_format').execute();
  await db.insertInto('openenv_format').values({ version: MIGRATIONS.length }).execute();
}
