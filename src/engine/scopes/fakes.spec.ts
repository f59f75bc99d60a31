import { forwardRef, Global, Inject, Injectable, Module, Scope, UseGuards } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule, Environment, ProductionOnly, Tool } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { atEnd } from '../../../test/support/cleanup.js';
import { at, INFRA } from '../../../test/support/server.js';
import { Definition } from '../definition/definition.js';

@Injectable()
@ProductionOnly()
class Payments {
  pay() {
    return 'real';
  }
}

class FakePayments extends Payments {
  count = 0;

  pay() {
    return `fake ${++this.count}`;
  }
}

@Injectable()
class Orders {
  readonly pay;

  constructor(payments: Payments) {
    this.pay = payments.pay.bind(payments);
  }
}

@Module({ providers: [Payments], exports: [Payments] })
class PaymentsModule {}

@Module({ imports: [forwardRef(() => PaymentsModule)], providers: [Orders], exports: [Orders] })
class OrdersModule {}

const FAKE = { provide: Payments, useClass: FakePayments };

function shop(options, run = (orders) => orders.pay(), token = Orders) {
  @Environment({ name: 'shop', imports: [OrdersModule], ...options })
  class Shop {
    constructor(@Inject(token) private readonly injected) {}

    @Tool({ description: 'Pay.' })
    pay() {
      return run(this.injected);
    }
  }
  return Shop;
}

async function twoEpisodes(target, options) {
  await using env = await testEnvironment(target, options);
  const pay = async () => (await env.call('pay')).observation.result?.data;
  const first = [await pay(), await pay()];
  await env.reset();
  return [...first, await pay()];
}

const settings = { OPENENV_INFRA_TOKEN: INFRA, OPENENV_STORE: 'off', OPENENV_LOG_LEVEL: 'silent' };
const mount = (environment, options, mode = 'simulation') =>
  AppModule.forMode(mode, { environment, settings, ...options });

async function host(...imports) {
  @Module({ imports })
  class Host {}
  const app = await NestFactory.create(Host, new FastifyAdapter({ forceCloseConnections: true }), {
    logger: false,
    abortOnError: false,
  });
  atEnd(() => app.close());
  await app.listen(0, '127.0.0.1');
  const server = at(await app.getUrl());
  return { app, pay: async () => (await server.rpc('tools/call', { name: 'pay' })).result.data };
}

it.each([
  [{ useClass: FakePayments }, ['fake 1', 'fake 2', 'fake 1']],
  [{ useValue: new FakePayments() }, ['fake 1', 'fake 2', 'fake 3']],
  [{ useFactory: async () => new FakePayments() }, ['fake 1', 'fake 2', 'fake 3']],
])('a class is faked for each episode, and a value or factory once (%#)', async (fake, expected) => {
  const target = shop({ fakes: [{ provide: Payments, ...fake }] });
  expect(await twoEpisodes(target)).toEqual(expected);
  expect(await twoEpisodes(target, { mode: 'production' })).toEqual(['real', 'real', 'real']);
});

it('lets the class inject a fake by its own class, and an override win over it', async () => {
  expect(await twoEpisodes(shop({ fakes: [FAKE] }, (fake) => fake.pay(), FakePayments))).toEqual([
    'fake 1',
    'fake 2',
    'fake 1',
  ]);
  const overrides = [{ provide: Payments, useValue: { pay: () => 'overridden' } }];
  expect(await twoEpisodes(shop({ fakes: [FAKE] }), { overrides })).toContain('overridden');
});

it("gives each episode's fake its lifecycle hooks, the environment's providers, and that episode's other fakes", async () => {
  const events = [];
  class Ledger {
    lines = 0;
  }
  @Injectable({ scope: Scope.TRANSIENT })
  class Counter {
    count = 0;
  }
  @Injectable()
  class Booked {
    constructor(
      private readonly ledger: Ledger,
      private readonly counter: Counter,
      private readonly config: ConfigService,
    ) {
      ledger.lines += 10;
    }
    onModuleInit = () => events.push('init');
    onModuleDestroy = () => events.push('destroy');
    pay() {
      return `${this.config.get('CURRENCY')} ${++this.ledger.lines} ${++this.counter.count}`;
    }
  }
  const fakes = [
    { provide: Payments, useClass: Booked },
    { provide: Ledger, useClass: Ledger },
  ];
  const target = shop({ providers: [Ledger, Counter], fakes });
  expect(await twoEpisodes(target, { settings: { CURRENCY: 'EUR' } })).toEqual([
    'EUR 11 1',
    'EUR 12 2',
    'EUR 11 1',
  ]);
  // The spare, and two episodes.
  expect(events).toEqual(['init', 'init', 'destroy', 'init', 'destroy', 'destroy']);
});

it('fakes a guard', async () => {
  class Never {
    canActivate = () => false;
  }
  const target = shop({ fakes: [FAKE, { provide: Never, useValue: { canActivate: () => true } }] });
  UseGuards(Never)(target);
  expect(await twoEpisodes(target)).toContain('fake 1');
});

@Global()
@Module({ imports: [OrdersModule], exports: [OrdersModule] })
class GlobalOrders {}

@Injectable()
class Reports {
  constructor(readonly orders: Orders) {}
}

@Module({ providers: [Reports] })
class ReportsModule {}

const UNFAKED = /Payments is @ProductionOnly\(\).*fakes: \[\{ provide: /;
const SHARED = /fake for Payments can't be kept to environment "shop".*PaymentsModule.*a server of its own/;

it.each([
  ['a @ProductionOnly provider has no fake', () => testEnvironment(shop({})), UNFAKED],
  [
    'its fake is only in providers',
    () => testEnvironment(shop({ providers: [{ provide: Payments, useValue: {} }] })),
    UNFAKED,
  ],
  [
    'another token has its class',
    () => testEnvironment(shop({ fakes: [FAKE], providers: [{ provide: 'pay', useClass: Payments }] })),
    /provide: "pay"/,
  ],
  [
    'a factory makes one',
    () =>
      testEnvironment(
        shop({ fakes: [FAKE], providers: [{ provide: 'pay', useFactory: () => new Payments() }] }),
      ),
    UNFAKED,
  ],
  ["a host's global module leads to one", () => host(GlobalOrders, mount(shop({ imports: [] }))), UNFAKED],
  [
    'a fake replaces nothing',
    () => testEnvironment(shop({ fakes: [FAKE, { provide: 'mailer', useValue: {} }] })),
    /"mailer" replaces nothing.*from fakes to providers/,
  ],
  [
    'a fake is a bare class',
    () => testEnvironment(shop({ fakes: [FakePayments] })),
    /Entry 1 of fakes must be/,
  ],
  ['a token is faked twice', () => testEnvironment(shop({ fakes: [FAKE, FAKE] })), /Payments twice/],
  ['the host imports the faked module', () => host(PaymentsModule, mount(shop({ fakes: [FAKE] }))), SHARED],
  [
    'the host injects it through a global module',
    () => host(ReportsModule, mount(shop({ imports: [GlobalOrders], fakes: [FAKE] }))),
    SHARED,
  ],
  [
    "the faked provider is in a host's global module",
    () => host(GlobalOrders, mount(shop({ imports: [], fakes: [FAKE] }))),
    SHARED,
  ],
  [
    'another mount has the faked module',
    () => host(mount(shop({ fakes: [FAKE] })), mount(shop({}), { path: '/live' }, 'production')),
    SHARED,
  ],
])('the start fails where %s', async (_, start, message) => {
  await expect(start()).rejects.toThrow(message);
});

it("leaves a host's own provider of the same token real", async () => {
  @Module({ providers: [Payments, Orders] })
  class HostsOwn {}
  const { app, pay } = await host(HostsOwn, mount(shop({ fakes: [FAKE] })));
  expect([await pay(), app.select(HostsOwn).get(Orders, { strict: true }).pay()]).toEqual(['fake 1', 'real']);
});

it('warns of an entry of providers that replaces nothing in a module', async () => {
  const { app, pay } = await host(
    mount(shop({ providers: [{ provide: Payments, useValue: {} }] }), {}, 'production'),
  );
  expect(app.get(Definition).warnings).toEqual([
    expect.stringMatching(/^Payments is in providers, but PaymentsModule.*fakes/),
  ]);
  expect(await pay()).toBe('real');
});

it("gives the class a host's ConfigService, under the settings", async () => {
  const config = ConfigModule.forRoot({
    isGlobal: true,
    load: [() => ({ db: { host: 'primary' }, REGION: 'us' })],
  });
  const target = shop(
    { imports: [] },
    (config) => [config.get('db.host'), config.getOrThrow('REGION')],
    ConfigService,
  );
  const { pay } = await host(config, mount(target, { settings: { ...settings, REGION: 'eu' } }));
  expect(await pay()).toEqual(['primary', 'eu']);
});
