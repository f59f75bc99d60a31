import { atCapacity, OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { HarnessEvent } from '../../protocol/wire.js';
import type { ActionResult } from '../../engine/episodes/action-result.js';
import type { TurnAction } from '../../engine/episodes/actions.js';
import type { Episode } from '../../engine/episodes/episode.js';
import { OpenAction } from '../../engine/episodes/open-action.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import { Call, Interruption } from '../../engine/calls/call.js';
import type { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import type { Box, BoxAddress } from '../../world/sandbox/box.js';
import type { AcpAgent } from './acp-agent.js';
import { OpenTurn } from './open-turn.js';
import type { HarnessPlan } from './plan.js';
import { TurnEvents } from './turn-events.js';
import type { TurnRequest } from './turns.js';

const MAX_START_S = 120;
/** How long a cancelled agent has to end its turn. */
const CANCEL_S = 2;

/** What all harnesses of one environment have in common. */
export interface SharedByHarnesses {
  readonly plan: HarnessPlan;
  /** Those that count against `plan.max`. */
  readonly running: Set<object>;
  /** Gives the base URL by which a harness reaches `/mcp` and the gateway. Unset where there are no doors. */
  entrance?: () => Promise<string>;
}

/** One episode's agent: its start, its turns and its end. */
export class Harness {
  /** Set while the agent answers a message. */
  turn?: OpenTurn;
  private readonly plan: HarnessPlan;
  private agent?: AcpAgent;
  private call?: Call;
  private closePortForward?: () => void;
  private closing?: Promise<void>;

  constructor(
    private readonly served: ServedEnvironment,
    private readonly shared: SharedByHarnesses,
    private readonly episode: Episode,
    private readonly token: string,
  ) {
    this.plan = shared.plan;
    episode.attach(this);
  }

  /** Rejects with an `OpenEnvError` where nothing was tried, and with any other where the agent failed. */
  async start(): Promise<void> {
    if (this.agent) return;
    const { served, shared, plan, token } = this;
    if (!shared.entrance) {
      throw new OpenEnvError(
        'bad_request',
        'A harness calls its tools and its model by HTTP, so a turn needs a server. In a test, use startServer.',
      );
    }
    const call = (this.call = new Call());
    const [{ AcpAgent }, url] = await Promise.all([import('./acp-agent.js'), shared.entrance()]);
    const box = plan.sandbox ? await this.enclose(url) : undefined;
    if (call.interruption) throw call.interruption;
    this.takePlace();
    const { name, tools } = served.definition;
    const agent = (this.agent = new AcpAgent(plan, { name, tools: [...tools.keys()], url, token, box }));
    const seconds = Math.min(Math.max(plan.timeoutS, served.settings.stepTimeoutS), MAX_START_S);
    try {
      await call.within(seconds, agent.start());
    } catch (error) {
      if (error instanceof Interruption && error.reason === 'cancelled') throw error;
      if (error instanceof Interruption) agent.fail(`it opened no session within ${seconds} s`);
      throw agent.explain(error);
    }
  }

  /** One turn. The agent's calls are steps, and the turn is one more after them. */
  async answer(action: TurnAction, request: TurnRequest): Promise<Outcome> {
    const { episode } = this;
    const open = new OpenAction(episode, 'turn');
    const listed: HarnessEvent[] = [];
    const events = new TurnEvents(request.onEvent ?? ((event) => listed.push(event)), !request.onEvent);
    const turn = (this.turn = episode.innerCalls = new OpenTurn(episode, open, events, () => this.agent));
    const cancel = () => this.cancel();
    request.signal?.addEventListener('abort', cancel);
    try {
      const result = await this.converse(turn, action.message, request).finally(() => {
        this.turn = episode.innerCalls = undefined;
        return turn.end();
      });
      const outcome = await open.close(action, request, result);
      const { response } = turn;
      if (request.onEvent) return outcome;
      events.emit('turn_complete', { response, done: outcome.done });
      return { ...outcome, metadata: { ...outcome.metadata, response, turn_events: listed } };
    } finally {
      request.signal?.removeEventListener('abort', cancel);
      if (episode.endReason) void this.close();
    }
  }

  cancel(): void {
    this.call?.abort(new Interruption('cancelled'));
  }

  close(): Promise<void> {
    this.closePortForward?.();
    this.closePortForward = undefined;
    return (this.closing ??= Promise.resolve(this.agent?.close()).then(
      () => void this.shared.running.delete(this),
    ));
  }

  private async enclose(url: string): Promise<Box> {
    const [{ Box }, { forwardPort }] = await Promise.all([
      import('../../world/sandbox/box.js'),
      import('../../world/sandbox/port-forward.js'),
    ]);
    const address = await this.episode.hook('The sandbox', (instance, call) =>
      instance.addressOf(call, 'sandbox'),
    );
    const box = new Box(address as BoxAddress);
    this.closePortForward ??= await forwardPort(box, Number(new URL(url).port));
    return box;
  }

  private async converse(
    turn: OpenTurn,
    message: string,
    request: TurnRequest,
  ): Promise<ActionResult | Error> {
    let stop_reason: string;
    let interrupted: Interruption['reason'] | undefined;
    try {
      await this.start();
      stop_reason = await this.prompt(this.agent as AcpAgent, turn, message, request);
    } catch (error) {
      if (error instanceof OpenEnvError) throw error;
      if (!(error instanceof Interruption)) return error as Error;
      stop_reason = interrupted = error.reason;
    }
    // The signal that stops the server may have reached the agent too.
    if (stop_reason === 'cancelled' && this.served.draining.signal.aborted) interrupted ??= 'cancelled';
    const metadata = { turn_number: this.episode.turns + 1, stop_reason };
    return { observation: toJson({ response: turn.response }), metadata, interrupted };
  }

  private async prompt(
    agent: AcpAgent,
    turn: OpenTurn,
    message: string,
    request: TurnRequest,
  ): Promise<string> {
    const { settings, definition, log } = this.served;
    agent.onText = (text) => {
      if (turn.say(text) > settings.maxResultBytes)
        agent.fail(`it said more than ${settings.maxResultBytes} bytes in a turn (OPENENV_MAX_RESULT_BYTES)`);
    };
    const call = (this.call = new Call());
    const answer = agent.prompt(message);
    try {
      const seconds = request.timeoutS ?? this.plan.timeoutS;
      const stopReason = await call.within(seconds, Promise.race([answer, turn.episodeEnded]));
      return stopReason ?? (await this.stop(agent, turn, answer));
    } catch (error) {
      if (error instanceof Interruption) {
        if (error.reason === 'timeout' && definition.rules.hasEpisodes) turn.action.noteDeadline();
        await this.stop(agent, turn, answer);
        throw error;
      }
      if (this.episode.endReason) return 'cancelled';
      if (definition.rules.interruptionEnds || agent.fault) throw agent.explain(error);
      // It is alive, so its user may try again: the model may only have been busy.
      const failure = log.hide(agent.explain(error), 'The turn', this.episode.logContext(request));
      turn.events.emit('error', { message: failure.publicMessage, recoverable: true });
      return 'error';
    } finally {
      agent.onText = undefined;
    }
  }

  private async stop(agent: AcpAgent, turn: OpenTurn, answer: Promise<unknown>): Promise<'cancelled'> {
    turn.refuseCalls();
    agent.cancel();
    await Promise.resolve(new Call().within(CANCEL_S, answer)).catch(() => agent.fail('it did not stop'));
    return 'cancelled';
  }

  private takePlace(): void {
    const { plan, running } = this.shared;
    const message = `The server is at capacity: ${running.size} harnesses are running (harness.max).`;
    if (running.size >= plan.max) throw atCapacity(message, running.size, plan.max);
    running.add(this);
  }
}
