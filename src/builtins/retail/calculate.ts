import { ToolError } from '../../authoring.js';
import { toCents } from './money.js';

const NUMBER = /\d+\.?\d*|\.\d+/;
const TOKEN = new RegExp(`${NUMBER.source}|\\S`, 'gu');

/** Works out `+ - * /` and brackets, to two places. The tool's limit on length bounds the recursion. */
export function calculate(expression: string): number {
  const tokens = expression.match(TOKEN) ?? [];
  let at = 0;
  const take = (...symbols: string[]) => (symbols.includes(tokens[at] ?? '') ? tokens[at++] : undefined);
  const unexpected = (wanted: string) => {
    const found = at < tokens.length ? JSON.stringify(tokens[at]) : 'the end';
    return new ToolError(`Expected ${wanted} but found ${found}. Use only numbers, + - * / and brackets.`);
  };

  function sum(): number {
    let value = product();
    for (let sign; (sign = take('+', '-'));) value += sign === '+' ? product() : -product();
    return value;
  }

  function product(): number {
    let value = factor();
    for (let sign; (sign = take('*', '/'));) {
      const right = factor();
      if (sign === '/' && right === 0) throw new ToolError('The expression divides by zero.');
      value = finite(sign === '*' ? value * right : value / right);
    }
    return value;
  }

  function factor(): number {
    const sign = take('+', '-');
    if (sign) return sign === '-' ? -factor() : factor();
    if (take('(')) {
      const value = sum();
      if (!take(')')) throw unexpected('")"');
      return finite(value);
    }
    if (!NUMBER.test(tokens[at] ?? '')) throw unexpected('a number');
    return finite(Number(tokens[at++]));
  }

  const value = sum();
  if (at < tokens.length) throw unexpected('an operator');
  return toCents(finite(value));
}

function finite(value: number): number {
  if (!Number.isFinite(value)) throw new ToolError('A number in the calculation is too large.');
  return value;
}
