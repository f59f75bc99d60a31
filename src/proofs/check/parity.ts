import { isDeepStrictEqual } from 'node:util';
import { selectTools, type CompiledTool } from '../../engine/definition/tools.js';
import { MODES } from '../../protocol/wire.js';

/** Inputs are not here, since twins that differ in them don't start. */
const PARTS: Record<string, (tool: CompiledTool) => unknown> = {
  description: ({ description }) => description,
  output: ({ output }) => output && [output.jsonSchema, Boolean(output.allowsNothing)],
  scopes: ({ scopes }) => new Set(scopes),
};

/** What an agent would meet in production that it never met in training. */
export function disparitiesOf(tools: readonly CompiledTool[]): string[] {
  const simulated = selectTools([...tools], 'simulation');
  return [...selectTools([...tools], 'production').values()].flatMap((real) => {
    const twin = simulated.get(real.name);
    if (!twin) return `${real.name}: only in production`;
    return Object.entries(PARTS)
      .filter(([, of]) => !isDeepStrictEqual(of(real), of(twin)))
      .map(([part]) => `${real.name}: the two modes differ in its ${part}`);
  });
}

/** From the class alone: production's providers are never started. */
export function modeDifferencesOf(tools: readonly CompiledTool[]): string[] {
  const namesIn = (mode: string) => tools.filter((tool) => tool.mode === mode).map(({ name }) => name);
  const twins = namesIn('simulation').filter((name) => namesIn('production').includes(name));
  const line = (label: string, names: string[]) =>
    names.length > 0 ? [`${label}: ${names.join(', ')}`] : [];
  const onlyIn = (mode: string) => namesIn(mode).filter((name) => !twins.includes(name));
  return [
    ...MODES.flatMap((mode) => line(`only in ${mode}`, onlyIn(mode))),
    ...line('a method for each mode', twins),
  ];
}
