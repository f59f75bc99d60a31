import fc from 'fast-check';
import { ToolError } from '../../authoring.js';
import { calculate } from './calculate.js';

describe('calculate', () => {
  it.each([
    ['2 + 3 * 4', 14],
    ['(2 + 3) * -(4 - .5)', -17.5],
    ['10 - 4 - 3', 3],
    ['100 / 10 / 3.', 3.33],
    ['1 - -+1', 2],
    ['0.1 + 0.2', 0.3],
    ['-0.001', 0],
    // As Python rounds: a true tie goes to the even cent, and 2.675 lies just under one.
    ['1 / 8', 0.12],
    ['-3 / 8', -0.38],
    ['2.675', 2.67],
    [`${'('.repeat(999)}1${')'.repeat(999)}`, 1],
  ])('works out case %#', (expression, value) => {
    expect(calculate(expression)).toBe(value);
  });

  it.each([
    ['', 'a number but found the end'],
    ['(1 + 2', '")"'],
    ['1 2', 'an operator'],
    ['1,000 + 1', '","'],
    ['1.2.3', 'an operator'],
    ['1e3', '"e"'],
    ['2 ** 3', '"*"'],
    ['$5', '"$"'],
    ['1 / (2 - 2)', 'divides by zero'],
    [`1 / ${'9'.repeat(400)}`, 'too large'],
  ])('refuses case %#', (expression, cause) => {
    expect(() => calculate(expression)).toThrow(cause);
  });

  it('gives a finite number or a refusal for any text', () => {
    const text = fc.string({ unit: fc.constantFrom(...'0123456789.+-*/() e') });
    const isAnswered = (expression) => {
      try {
        return Number.isFinite(calculate(expression));
      } catch (error) {
        return error instanceof ToolError;
      }
    };
    fc.assert(fc.property(text, isAnswered), { seed: 1, numRuns: 2000 });
  });
});
