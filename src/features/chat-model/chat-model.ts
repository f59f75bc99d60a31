import type { EnvironmentClass } from '../../authoring/decorators.js';
import type { Extension } from '../../engine/definition/extension.js';

/**
 * A `ChatModel` turns the recording of effects on as it is made. One that a tool makes as it runs would do so too late
 * for that very call, so recording starts with the server where the class names the model.
 */
export function chatModelExtension(target: EnvironmentClass): Extension {
  return namesChatModel(target) ? { onBuilt: (built) => built.recordEffects() } : {};
}

function namesChatModel(target: unknown): boolean {
  return (
    typeof target === 'function' &&
    (/\bChatModel\b/.test(String(target)) || namesChatModel(Object.getPrototypeOf(target)))
  );
}
