import { AsyncLocalStorage } from 'node:async_hooks';
import {
  BadRequestException,
  Body,
  Catch,
  ConflictException,
  Injectable,
  InternalServerErrorException,
  Query,
  Scope,
  UnauthorizedException,
  UseFilters,
  UseGuards,
  UseInterceptors,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { Exclude, Expose, Type } from 'class-transformer';
import { IsInt, IsString, Min } from 'class-validator';
import { Environment, Tool, ToolContent } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { EMPTY, finalize, map, NEVER, of, throwError } from 'rxjs';
import { z } from 'zod';

const settings = { OPENENV_LOG_LEVEL: 'silent' };

/** An environment whose one tool, `run`, is `method` under `decorators`. */
function subject(method, decorators = [], { tool, onClass = [], ...options } = {}) {
  class Subject {}
  Subject.prototype.run = (...args) => method(...args);
  const descriptor = Object.getOwnPropertyDescriptor(Subject.prototype, 'run');
  for (const decorate of [Tool({ description: 'Run.', ...tool }), ...decorators])
    decorate(Subject.prototype, 'run', descriptor);
  for (const decorate of [Environment({ name: 'subject', ...options }), ...onClass]) decorate(Subject);
  return Subject;
}

async function outcomeOf(target, args, options) {
  await using env = await testEnvironment(target, { settings, ...options });
  const { result, error } = (await env.call('run', args)).observation;
  return error ? { error: error.message } : result.data;
}

const throwing = (error) => () => {
  throw error;
};

it("runs guards, interceptors and pipes in Nest's order", async () => {
  const seen = [];
  const all = (place) => [
    UseGuards({ canActivate: async () => seen.push(`${place} guard`) > 0 }),
    UseInterceptors({
      intercept: (_, next) => (
        seen.push(`${place} interceptor`),
        next.handle().pipe(map((value) => `${place}(${value})`))
      ),
    }),
    UsePipes({ transform: ({ text }) => ({ text: `${text} ${place}` }) }),
  ];
  const tool = { input: z.object({ text: z.string() }) };
  const target = subject(({ text }) => text, all('method'), { tool, onClass: all('class') });
  expect(await outcomeOf(target, { text: 'piped' })).toBe('class(method(piped class method))');
  expect(seen).toEqual(['class guard', 'method guard', 'class interceptor', 'method interceptor']);
});

it.each(['simulation', 'production'])('shows a guard a request as over HTTP, in %s', async (mode) => {
  let seen;
  const guard = {
    canActivate: (context) => (
      (seen = [context.getType(), context.getClass().name, { ...context.switchToHttp().getRequest() }]),
      of(true)
    ),
  };
  const target = subject(() => 1, [UseGuards(guard)], { tool: { input: z.object({ n: z.int() }) } });
  await outcomeOf(target, { n: 1 }, { mode, caller: { id: 'ada', claims: { roles: ['clerk'] } } });
  const user = { sub: 'ada', roles: ['clerk'] };
  expect(seen).toEqual([
    'http',
    'Subject',
    { user, body: { n: 1 }, headers: {}, caller: { kind: 'oauth', id: 'ada', scopes: [], claims: user } },
  ]);
});

it('runs the tool in the async context that an interceptor opens', async () => {
  const storage = new AsyncLocalStorage();
  const interceptor = { intercept: (_, next) => storage.run('opened', () => next.handle()) };
  expect(await outcomeOf(subject(() => storage.getStore(), [UseInterceptors(interceptor)]))).toBe('opened');
});

const hidden = { error: expect.stringMatching(/^The tool run failed unexpectedly/) };

it.each([
  ['an Observable', () => of(1, 2, 3), 3],
  ['a promised Observable', async () => of('late'), 'late'],
  ['an empty Observable', () => EMPTY, null],
  ['an Observable that fails', () => throwError(() => new ConflictException('Taken.')), { error: 'Taken.' }],
  ['a 401', throwing(new UnauthorizedException()), { error: 'Unauthorized' }],
  [
    'a list of messages',
    throwing(new BadRequestException(['a is odd', 'b too'])),
    { error: 'a is odd; b too' },
  ],
  ['a 500', throwing(new InternalServerErrorException('password=hunter2')), hidden],
])('gives the outcome of %s', async (_, method, expected) => {
  expect(await outcomeOf(subject(method))).toEqual(expected);
});

it('unsubscribes from an Observable at the deadline', async () => {
  let ended = false;
  const target = subject(() => NEVER.pipe(finalize(() => (ended = true))), [], { tool: { timeoutS: 0.01 } });
  expect([await outcomeOf(target), ended]).toEqual([{ error: expect.stringMatching(/deadline/) }, true]);
});

class OutOfStock extends Error {}

it.each([
  [
    "writes in Express's words",
    (_, host) => host.switchToHttp().getResponse().status(409).json({ message: 'Sold out.' }),
    { error: 'Sold out.' },
  ],
  [
    "writes in Fastify's words",
    (_, host) => host.switchToHttp().getResponse().code(410).send('Gone.'),
    { error: 'Gone.' },
  ],
  ['writes a 500', (error, host) => host.switchToHttp().getResponse().status(500).json(error.stack), hidden],
  ['throws', throwing(new ConflictException('Sold out.')), { error: 'Sold out.' }],
  ['returns a value', () => ({ stock: 0 }), { stock: 0 }],
  ['only takes note', () => {}, hidden],
])('obeys a filter that %s', async (_, handle, expected) => {
  @Catch(OutOfStock)
  class StockFilter {
    catch(...args) {
      return handle(...args);
    }
  }
  const onClass = [UseFilters({ catch: () => 'by the class' })];
  expect(
    await outcomeOf(subject(throwing(new OutOfStock()), [UseFilters(StockFilter)], { onClass })),
  ).toEqual(expected);
  expect(await outcomeOf(subject(throwing(new Error()), [UseFilters(StockFilter)], { onClass }))).toBe(
    'by the class',
  );
});

class Amount {
  @ApiProperty({ description: 'In cents.' })
  @IsInt()
  @Min(1)
  cents: number;
}

it("gives a pipe the input's class, and publishes what @ApiProperty says", async () => {
  const target = subject(
    (input) => input instanceof Amount,
    [UsePipes(new ValidationPipe({ transform: true }))],
    { tool: { input: Amount } },
  );
  expect(await outcomeOf(target, { cents: 5 })).toBe(true);
  await using env = await testEnvironment(target);
  expect((await env.listTools())[0].input_schema.properties.cents).toEqual({
    description: 'In cents.',
    type: 'integer',
    minimum: 1,
  });
});

describe('@Exclude', () => {
  class User {
    @IsString() name = 'Ada';
    @Exclude() @IsString() hash = 'secret';
  }
  class Admin extends User {}
  class WithJson extends User {
    toJSON() {
      return { ...this };
    }
  }
  @Exclude()
  class Card {
    @Expose() last4 = '4242';
    number = 'secret';
  }
  class Team {
    @Type(() => User) members = [{ name: 'Ada', hash: 'secret' }];
  }
  const ada = { name: 'Ada' };

  it.each([
    ['at the top', new User(), ada],
    [
      'deep in plain data',
      { page: [{ owner: new Admin() }], at: new Date(0) },
      { page: [{ owner: ada }], at: '1970-01-01T00:00:00.000Z' },
    ],
    ['behind toJSON', new WithJson(), ada],
    ['on a whole class', [new Card()], [{ last4: '4242' }]],
    ['under @Type', new Team(), { members: [ada] }],
    ['in structured content', new ToolContent([], { user: new User() }), { user: ada }],
    ['under a zod output', { user: new User() }, { user: ada }, z.object({ user: z.looseObject({}) })],
    ['in a plain value with a DTO as output', { name: 'Ada', hash: 'secret' }, ada, User],
  ])('keeps a field out %s', async (_, value, expected, output = undefined) => {
    const before = JSON.stringify(value);
    expect(await outcomeOf(subject(() => value, [], { tool: { output } }))).toEqual(expected);
    expect(JSON.stringify(value)).toBe(before);
  });
});

it('builds transient providers and scoped guards for each instance', async () => {
  @Injectable({ scope: Scope.TRANSIENT })
  class Tally {
    count = 0;
  }
  @Injectable({ scope: Scope.TRANSIENT })
  class Basket {
    constructor(readonly tally: Tally) {}
  }
  @Injectable({ scope: Scope.REQUEST })
  class TwiceOnly {
    calls = 0;
    canActivate() {
      return ++this.calls <= 2;
    }
  }
  @Environment({ name: 'baskets', providers: [Tally, Basket] })
  class Baskets {
    constructor(private readonly basket: Basket) {}

    @Tool({ description: 'Add.' })
    @UseGuards(TwiceOnly)
    add() {
      return ++this.basket.tally.count;
    }
  }
  await using env = await testEnvironment(Baskets);
  const add = async () => (await env.call('add')).observation.result?.data;
  for (let episode = 0; episode < 2; episode++) {
    await env.reset();
    expect([await add(), await add(), await add()]).toEqual([1, 2, undefined]);
  }
});

it("refuses a typed action that the class's guard stops", async () => {
  @Environment({ name: 'typed', action: z.object({ n: z.int() }) })
  @UseGuards({ canActivate: (context) => context.switchToHttp().getRequest().body.n < 10 })
  class Typed {
    step({ n }) {
      return { n };
    }
  }
  await using env = await testEnvironment(Typed);
  await expect(env.step({ n: 10 })).rejects.toThrow('Forbidden resource');
  expect((await env.step({ n: 1 })).observation.n).toBe(1);
});

it('stops the start for a decorator that would do nothing', async () => {
  const onHook = subject(() => 1);
  onHook.prototype.score = () => {};
  UseGuards({ canActivate: () => false })(onHook.prototype, 'score', { value: onHook.prototype.score });
  await expect(testEnvironment(onHook)).rejects.toThrow('Subject.score has a guard');
  const withParameter = (decorator) => subject(() => 1, [(prototype, key) => decorator(prototype, key, 0)]);
  await expect(testEnvironment(withParameter(Query()))).rejects.toThrow('Parameter 1 of Subject.run');
  expect(await outcomeOf(withParameter(Body()))).toBe(1);
});
