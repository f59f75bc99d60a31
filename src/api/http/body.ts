import { isUtf8 } from 'node:buffer';
import { dtoValidator } from '../../authoring/schemas/dto-schema.js';
import type { Validator } from '../../authoring/schemas/schema.js';
import { invalid, OpenEnvError } from '../../protocol/errors.js';
import { parseMessage } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { HttpCall } from './http-call.js';

export function bodyText({ body }: HttpCall): string {
  if (!body) return '';
  if (!isUtf8(body)) throw new OpenEnvError('invalid_json', 'Invalid JSON: the body is not UTF-8.');
  return body.toString();
}

/** An absent body reads as `{}`. */
export function parseBody(text: string): unknown {
  return text.trim() === '' ? {} : parseMessage(text);
}

/** A class-validator DTO as a route's body. It is loaded and compiled at its first use, which keeps the start short. */
export class BodyShape<T extends object> {
  private compiled?: Promise<Validator>;

  constructor(private readonly loadDto: () => Promise<new () => T>) {}

  async jsonSchema(): Promise<Fields> {
    return (await this.validator()).jsonSchema;
  }

  read(request: HttpCall): Promise<T> {
    return this.check(parseBody(bodyText(request)));
  }

  async check(input: unknown, subject = 'body'): Promise<T> {
    const checked = await (await this.validator()).check(input);
    if (checked.issues) throw invalid(subject, checked.issues);
    return checked.value as T;
  }

  private validator(): Promise<Validator> {
    return (this.compiled ??= this.loadDto().then((dto) => dtoValidator(dto)));
  }
}
