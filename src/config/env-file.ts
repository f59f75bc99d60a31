import { parse } from 'dotenv';
import { StartupError } from '../protocol/errors.js';

const OURS = /\b(OPENENV_\w+|RETAIL_\w+|HOST|PORT)\b/i;

/**
 * dotenv skips what it can't read, and a skipped `OPENENV_MODE` or token would start the wrong server.
 * So a line that names one of our variables must come out as that variable.
 */
export function parseEnvFile(file: Buffer | string): Record<string, string> {
  const text = file.toString();
  if (text.includes('\0')) throw new StartupError('.env is not UTF-8 text. Save it as UTF-8.');
  const values = parse(text);
  const seen = new Map<string, string>();
  text.split(/\r\n?|\n/).forEach((line, index) => {
    const fail = (cause: string) => new StartupError(`.env, line ${index + 1}: ${cause}`);
    const name = OURS.exec(line.split(/[=#]/, 1)[0] ?? '')?.[0];
    if (name === undefined) return;
    const value = parse(line)[name];
    // The rest of another variable's quoted value is not an assignment.
    if (value === undefined && Object.values(values).some((other) => other.includes(line.trim()))) return;
    if (name !== name.toUpperCase() && !name.includes('_')) return;
    if (value === undefined || name !== name.toUpperCase()) throw fail(`write ${name.toUpperCase()}=value.`);
    if (/^[^='"`]*=[^'"`#]*[^\s#'"`]#/.test(line))
      throw fail(`# would cut the value of ${name} short. Quote the value.`);
    if (value.includes('\ufffd'))
      throw fail(`the value of ${name} is not UTF-8 text. Save the file as UTF-8.`);
    // Shells and Compose would fill it in. Left as it is, it would be a token that anyone can guess.
    if (/\$(\{\w+[^}]*\}|\(.*\)|[A-Za-z_])/.test(value) && !/^[^=]*=\s*'/.test(line))
      throw fail(
        `\${…} or $NAME in ${name} is not filled in. Write the value itself, or put it in single quotes.`,
      );
    if ((seen.get(name) ?? value) !== value) throw fail(`${name} is set twice, to different values.`);
    seen.set(name, value);
  });
  return values;
}
