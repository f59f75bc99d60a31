import { Logger } from '@nestjs/common';
import type { AllowList } from './allow-list.js';
import { describeDestination, type Destination } from './destination.js';

const MAX_WARNINGS = 100;

/** Decides which real connections one environment's episodes may use, and logs the others. */
export class ConnectionPolicy {
  private readonly logged = new Set<string>();

  constructor(private readonly allowed: AllowList) {}

  /** Must run before any provider is built, so that the destination of each client is known. */
  async enforce(): Promise<void> {
    const { guardConnections } = await import('./guard.js');
    guardConnections();
    await this.allowed.addAddresses();
  }

  refuses(destination: Destination): boolean {
    if (this.allowed.has(destination)) return false;
    this.log(describeDestination(destination));
    return true;
  }

  private log(name: string): void {
    if (this.logged.has(name) || this.logged.size >= MAX_WARNINGS) return;
    this.logged.add(name);
    new Logger('fakes').warn(
      `An episode was refused a connection to ${name}, and the step counts as a tool error. List its client in fakes, make the call an effect, or list the destination in allowConnections if all episodes may share it.`,
    );
  }
}
