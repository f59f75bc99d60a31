import { AsyncLocalStorage } from 'node:async_hooks';
import { TestEnvironment } from 'jest-environment-node';
import { forgetChatModels, runCommand, startInProcess } from './in-process.js';

// Each test file brings an async context of Jest's own. Left enabled, every one of them would slow each promise of
// the later files, and keep its file's modules in memory.
const contexts = new Set();
const { run } = AsyncLocalStorage.prototype;
AsyncLocalStorage.prototype.run = function (...args) {
  contexts.add(this);
  return run.apply(this, args);
};

/** Jest loads every module again for each test file. An environment is loaded once for each worker, and so is the product that it hands in. */
export default class extends TestEnvironment {
  async setup() {
    await super.setup();
    forgetChatModels();
    this.global.inProcess = { forgetChatModels, runCommand, startInProcess };
  }

  async teardown() {
    for (const context of contexts) context.disable();
    contexts.clear();
    await super.teardown();
  }
}
