import { gate, sequence, weightedSum } from './rubric.js';

const fail = () => Promise.reject(new Error('no verdict'));

describe('rubrics', () => {
  it('add weighted parts, penalties too, and name nested ones by their path', async () => {
    const rubric = weightedSum({
      long: [2, (text) => text.length],
      form: [-0.5, sequence({ upper: async (text) => text === text.toUpperCase() })],
    });
    expect(await rubric('ABC')).toEqual({ reward: 5.5, components: { long: 3, form: 1, 'form.upper': 1 } });
  });

  it.each([
    [0.49, 0],
    [0.5, 0.5],
    [0.9, 0.9],
  ])('gate %d to %d at a threshold of 0.5, keeping the components', async (value, reward) => {
    expect(await gate(sequence({ part: () => value }), 0.5)(null)).toEqual({
      reward,
      components: { part: value },
    });
  });

  it('open a gate for weights whose sum is 1 but for rounding', async () => {
    const pass = () => true;
    const { reward } = await gate(weightedSum({ a: [0.7, pass], b: [0.2, pass], c: [0.1, pass] }))(null);
    expect(reward).toBeCloseTo(1);
  });

  it("give a sequence's last reward, and run nothing after a 0", async () => {
    expect((await sequence({ a: () => 0.2, b: () => 0.7 })(null)).reward).toBe(0.7);
    expect(await sequence({ a: () => 1, b: () => false, c: fail })(null)).toEqual({
      reward: 0,
      components: { a: 1, b: 0 },
    });
  });

  it('hand the signal down to every part', async () => {
    const rubric = gate(sequence({ a: weightedSum({ b: [1, (_, { signal }) => signal.aborted] }) }));
    expect((await rubric(null, { signal: AbortSignal.abort() })).reward).toBe(1);
  });

  it.each([fail, () => NaN, () => undefined, () => null, () => '1', () => ({ score: 1 })])(
    'reject, and never give 0, for the part %s',
    async (part) => {
      for (const rubric of [gate(part), sequence({ part }), weightedSum({ part: [0, part] })])
        await expect(rubric(null)).rejects.toThrow(/no verdict|must be a finite number/);
    },
  );

  it('refuse a bad definition at once', () => {
    expect(() => weightedSum({})).toThrow('at least one part');
    expect(() => weightedSum({ a: [NaN, () => 1] })).toThrow('The weight of a');
    expect(() => gate(() => 1, NaN)).toThrow('threshold');
  });
});
