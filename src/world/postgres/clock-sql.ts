/** Text that is no code: a comment, a string or a quoted name. */
const INERT = String.raw`--.*|/\*[^]*?\*/|\bE'(?:[^'\\]|\\[^]|'')*'|'(?:[^']|'')*'|"(?:[^"]|"")*"`;
const DOLLAR_QUOTED = String.raw`(?<![\w$])\$(?<tag>(?:[a-z_]\w*)?)\$[^]*?\$\k<tag>\$`;
const NOT_A_NAME = String.raw`(?<![\w$."]|\bfunction\s{1,9})`;

const WORDS = 'now|today|tomorrow|yesterday';

const READERS = [
  // As PostgreSQL prints TypeORM's defaults, and as people write it.
  String.raw`'(?<word>${WORDS})'(?:::text(?=\)?::(?:time|date))|(?=::(?:time|date)))`,
  String.raw`\b(?<type>timestamptz|timestamp(?: with(?:out)? time zone)?|date)\s+'(?<typed>${WORDS})'`,
  String.raw`${NOT_A_NAME}(?:\w+\.)?(?<bytes>gen_random_bytes)(?=\s*\()`,
  String.raw`${NOT_A_NAME}(?:pg_catalog\.)?(?<drawn>currval|lastval)(?=\s*\()`,
  String.raw`${NOT_A_NAME}(?:pg_catalog\.)?(?<call>now|(?:transaction|statement|clock)_timestamp|timeofday|random)\s*\(\s*\)`,
  String.raw`${NOT_A_NAME}(?:\w+\.)?(?<uuid>gen_random_uuid|uuid_generate_v(?:1|1mc|4|7)|uuidv[47])\s*\(\s*\)`,
  String.raw`${NOT_A_NAME}(?<!\bas\s{1,9})(?<keyword>current_(?:date|time|timestamp)|localtime(?:stamp)?)\b(?:\s*\(\s*(?<precision>\d)\s*\))?`,
].join('|');

const MAY_READ =
  /now|today|tomorrow|yesterday|current_[dt]|localtime|_timestamp|timeofday|random|uuid|currval|lastval/i;
const IN_CODE = new RegExp(`${READERS}|${INERT}`, 'gi');
const IN_QUERY = new RegExp(`${READERS}|${INERT}|${DOLLAR_QUOTED}`, 'gi');

/** The type of each keyword that reads the time. */
export const KEYWORD_TYPES: Record<string, string> = {
  current_timestamp: 'timestamptz',
  localtimestamp: 'timestamp',
  current_date: 'date',
  current_time: 'timetz',
  localtime: 'time',
};

/** Other names for `gen_random_uuid` and `uuidv7`. A replacement has the name of what it replaces, so that a result's column keeps its own. */
export const UUID_VERSIONS: Record<string, number> = {
  uuid_generate_v1: 4,
  uuid_generate_v1mc: 4,
  uuid_generate_v4: 4,
  uuidv4: 4,
  uuid_generate_v7: 7,
};

/**
 * SQL with the episode's time and random stream in place of the real ones. Between dollar quotes stands a function's
 * body, where that `isCode`, and otherwise text.
 */
export function onEpisodeClock(sql: string, isCode = /^\s*do\b/i.test(sql)): string {
  if (!MAY_READ.test(sql)) return sql;
  return sql.replace(isCode ? IN_CODE : IN_QUERY, (found: string, ...rest: unknown[]) => {
    const { word, type, typed, bytes, drawn, call, uuid, keyword, precision } = rest.at(-1) as Partial<
      Record<string, string>
    >;
    const name = (word ?? typed ?? bytes ?? drawn ?? call ?? uuid ?? keyword)?.toLowerCase();
    if (!name) return found;
    const replacement = `openenv_clock."${name}"${(bytes ?? drawn) ? '' : '()'}`;
    const cast = precision ? `${KEYWORD_TYPES[name]}(${precision})` : type;
    return cast ? `(${replacement}::${cast})` : replacement;
  });
}

const STATEMENT_PART = new RegExp(`${INERT}|${DOLLAR_QUOTED}|;`, 'gi');

/** The statements of a query, with no comments. */
export function statementsIn(sql: string): string[] {
  // No SQL has a NUL.
  const marked = sql.replace(STATEMENT_PART, (part) =>
    part === ';' ? '\0' : /^[-/]/.test(part) ? ' ' : part,
  );
  return marked.split('\0').map((statement) => statement.trim());
}
