import { TestEnvironment } from 'jest-environment-node';
import { forgetChatModels, runCommand, startInProcess } from './in-process.js';

/** Jest loads every module again for each test file. An environment is loaded once for each worker, and so is the product that it hands in. */
export default class extends TestEnvironment {
  async setup() {
    await super.setup();
    forgetChatModels();
    this.global.inProcess = { forgetChatModels, runCommand, startInProcess };
  }
}
