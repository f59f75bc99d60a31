import type { ErrorObject, ValidateFunction } from 'ajv';
import { integerOf } from '../../protocol/json.js';
import { isFields, type Fields, type ValidationIssue } from '../../protocol/wire.js';
import { ajvIssue, compileShape } from './json-schema.js';
import { undeclared, valueAt, type Checked } from './schema.js';
import { facetsOf, mapSchemas } from './subschemas.js';

/** An object with more keys than this gets no full report. */
const MANY_KEYS = 100;

const TOO_LARGE = 'this integer has too many digits to keep exactly as a number';

/** What a schema's own library doesn't see in an input, found through its JSON Schema. */
export class JsonSchemaCheck {
  /** Stops at the first fault. */
  private readonly quick: ValidateFunction;
  private readonly isClosedAtRoot: boolean;
  /** Compiled at the first input that needs it, which keeps the start short. */
  private thorough?: ValidateFunction;
  private readonly declared = new Set<string>();
  private hasOpenObjects = false;

  constructor(private readonly schema: Fields) {
    this.quick = compileShape(schema, false);
    const objects = facetsOf(schema).filter(
      (each) => !('anyOf' in each || 'oneOf' in each || '$ref' in each),
    );
    this.isClosedAtRoot = objects.every(
      (each) => each.additionalProperties === false && !each.patternProperties,
    );
    mapSchemas(schema, (each) => {
      for (const name of Object.keys(each.properties ?? {})) this.declared.add(name);
      if (each.additionalProperties !== false && (each.properties ?? each.additionalProperties))
        this.hasOpenObjects = true;
      return each;
    });
  }

  /** Whether `input` fits, or else an undeclared key among very many, which a full check would take long to list. */
  quickCheck(input: unknown): boolean | ValidationIssue {
    // Listing a million keys costs half as much as parsing them, so at the root it is done once.
    const atRoot = this.isClosedAtRoot && isFields(input) && this.strayKeyOf(input);
    if (typeof atRoot === 'string') return undeclared([atRoot]);
    if (this.quick(input)) return true;
    const faults = this.quick.errors ?? [];
    this.quick.errors = null;
    for (const fault of faults) {
      const isClosed =
        fault.keyword === 'additionalProperties' &&
        !fault.parentSchema?.patternProperties &&
        !isInUnion(fault.schemaPath);
      const key =
        isFields(fault.data) && (isClosed || (!this.hasOpenObjects && fault.parentSchema?.properties))
          ? this.strayKeyOf(fault.data)
          : undefined;
      if (key !== undefined)
        return ajvIssue({ ...fault, keyword: 'additionalProperties', params: { additionalProperty: key } });
    }
    return false;
  }

  faults(input: unknown): ErrorObject[] {
    this.thorough ??= compileShape(this.schema, true);
    const faults = this.thorough(input) ? [] : (this.thorough.errors ?? []);
    this.thorough.errors = null;
    return faults;
  }

  private strayKeyOf(object: Fields): string | undefined {
    const keys = Object.keys(object);
    return keys.length > MANY_KEYS ? keys.find((key) => !this.declared.has(key)) : undefined;
  }
}

export function isInUnion(schemaPath: string): boolean {
  return /\/(any|one)Of\//.test(schemaPath);
}

/** Refuses what a coercion has rounded, and says why where a library only calls a long integer a wrong type. */
export function withoutRounding(input: unknown, checked: Checked, faults: ErrorObject[]): Checked {
  if (checked.issues) {
    const explain = (issue: ValidationIssue, index: number) =>
      index < MANY_KEYS &&
      /^(invalid_type|isInt|isNumber)$/.test(issue.type) &&
      typeof valueAt(input, issue.loc) === 'bigint'
        ? { ...issue, msg: `${issue.msg} (${TOO_LARGE})` }
        : issue;
    return { issues: checked.issues.map(explain) };
  }
  const issues = faults
    .filter(
      ({ keyword, data }) =>
        keyword === 'type' &&
        (typeof data === 'bigint' || (typeof data === 'string' && /^\s*-?\d{16,1000}\s*$/.test(data))),
    )
    .map((fault) => ({ ...ajvIssue(fault), given: BigInt(fault.data as string) }))
    .filter(({ loc, given }) => {
      const made = valueAt(checked.value, loc);
      return typeof made === 'number' && integerOf(made) !== given;
    })
    .map(({ loc }) => ({ type: 'inexact', loc, msg: TOO_LARGE }));
  return issues.length > 0 ? { issues } : checked;
}
