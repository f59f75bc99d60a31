import { escapeRegExp } from '../../protocol/text.js';
import type { Fields } from '../../protocol/wire.js';

interface Expression {
  operator: string;
  variables: { name: string; explodes: boolean }[];
}

/** By RFC 6570's operator: what comes before the first value, what parts two values, and what a value is made of. */
const OPERATORS: Record<string, { first: string; separator: string; text: string }> = {
  '': { first: '', separator: ',', text: '[^/?#]' },
  '+': { first: '', separator: ',', text: '.' },
  '#': { first: '#', separator: ',', text: '.' },
  '.': { first: '.', separator: '.', text: '[^/?#]' },
  '/': { first: '/', separator: '/', text: '[^?#]' },
  ';': { first: ';', separator: ';', text: '[^/?#]' },
  '?': { first: '?', separator: '&', text: '[^#]' },
  '&': { first: '&', separator: '&', text: '[^#]' },
};

/** RFC 3986's normal form, in which two spellings of one URI are equal. A host keeps its case, since it may be a variable. */
export function normalUri(uri: string): string {
  return uri
    .replace(/^[a-z][a-z\d+.-]*:/i, (scheme) => scheme.toLowerCase())
    .replace(/%[\da-f]{2}/gi, (escaped) => {
      const character = String.fromCharCode(parseInt(escaped.slice(1), 16));
      return /[\w.~-]/.test(character) ? character : escaped.toUpperCase();
    })
    .replace(/[^!-~]+/g, (text) => encodeURIComponent(text.toWellFormed()));
}

/** Reads the variables back out of a URI that an RFC 6570 template gave. */
export class UriTemplate {
  private readonly expressions: Expression[] = [];
  private readonly pattern: RegExp;

  constructor(template: string) {
    let source = '';
    for (const [index, part] of template.split(/\{([^{}]*)\}/).entries()) {
      if (index % 2 === 1) source += this.add(parseExpression(part), source.endsWith(')?'));
      else if (/[{}]/.test(part)) throw new Error('its braces do not pair up');
      else source += escapeRegExp(normalUri(part));
    }
    this.pattern = new RegExp(`^${source}$`);
  }

  /** A variable that the URI leaves out is absent, and one with several values is a list. Throws on a bad escape. */
  match(uri: string): Fields | undefined {
    const groups = this.pattern.exec(uri)?.slice(1);
    if (!groups) return undefined;
    const found = new Map<string, string[]>();
    for (const [index, expression] of this.expressions.entries()) {
      const pairs = groups[index] === undefined ? [] : valuesOf(expression, groups[index]);
      if (!pairs) return undefined;
      for (const [name, value] of pairs)
        found.set(name, [...(found.get(name) ?? []), decodeURIComponent(value)]);
    }
    return Object.fromEntries(
      [...found].map(([name, values]) => [name, values.length > 1 ? values : values[0]]),
    );
  }

  /** Gives the expression's part of the pattern. */
  private add(expression: Expression, followsOptional: boolean): string {
    const { operator, variables } = expression;
    const last = this.expressions.at(-1);
    // `{?a}{&b}` is one query, whose parameters may come in any order.
    if (operator === '&' && followsOptional && /^[?&]$/.test(last?.operator ?? '')) {
      last?.variables.push(...variables);
      return '';
    }
    this.expressions.push(expression);
    const { first, text } = OPERATORS[operator] as (typeof OPERATORS)[string];
    if (first === '') return `(${text}+?)`;
    const isBounded = operator === '/' && !variables.some(({ explodes }) => explodes);
    const values = isBounded ? `[^/?#]*?(?:/[^/?#]*?){0,${variables.length - 1}}?` : `${text}*?`;
    return `(?:${escapeRegExp(first)}(${values}))?`;
  }
}

function parseExpression(text: string): Expression {
  const operator = Object.hasOwn(OPERATORS, text.charAt(0)) ? text.charAt(0) : '';
  const variables = text
    .slice(operator.length)
    .split(',')
    .map((each) => {
      const [, name, modifier] = /^\s*([\w%.-]+)(\*|:\d+)?\s*$/.exec(each) ?? [];
      if (!name) throw new Error(`{${text}} is not an expression of RFC 6570`);
      return { name, explodes: modifier === '*' };
    });
  return { operator, variables };
}

/** Undefined where the text names a parameter that the template lacks. */
function valuesOf({ operator, variables }: Expression, text: string): [string, string][] | undefined {
  const parts = text.split(OPERATORS[operator]?.separator as string);
  if (/^[;?&]$/.test(operator)) {
    const pairs = parts.filter(Boolean).map((part): [string, string] => {
      const [name = '', ...value] = part.split('=');
      return [name, value.join('=')];
    });
    return pairs.every(([given]) => variables.some(({ name }) => name === given)) ? pairs : undefined;
  }
  // The last variable takes what is left.
  return variables.flatMap(({ name, explodes }, index): [string, string][] => {
    const own = index < variables.length - 1 ? parts.slice(index, index + 1) : parts.slice(index);
    if (explodes || own.length === 0) return own.map((value) => [name, value]);
    return [[name, own.join(OPERATORS[operator]?.separator)]];
  });
}
