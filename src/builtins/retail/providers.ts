import type { Provider } from '@nestjs/common';
import { ConfigService } from '@nestjs/config';
import { ChatModel, type Mode } from '../../authoring.js';
import { Customer, ScriptedCustomer } from './customer.js';
import { Dataset } from './dataset.js';
import { ModelCustomer } from './model-customer.js';
import { blaming, readSettings, type RetailSettings } from './settings.js';
import { Simulation } from './simulation.js';
import { Store } from './store.js';

const SETTINGS = Symbol('RetailSettings');

const SHARED: Provider[] = [
  { provide: SETTINGS, inject: [ConfigService], useFactory: readSettings },
  {
    provide: Dataset,
    inject: [SETTINGS],
    useFactory: ({ dataDir }: RetailSettings) =>
      dataDir ? blaming('RETAIL_DATA_DIR', Dataset.read(dataDir)) : Dataset.generate(),
  },
];

const BY_MODE: Record<Mode, Provider[]> = {
  simulation: [
    {
      provide: Customer,
      inject: [SETTINGS],
      useFactory: ({ model }: RetailSettings) =>
        model ? new ModelCustomer(new ChatModel(model)) : new ScriptedCustomer(),
    },
    {
      provide: Simulation,
      inject: [Dataset, Customer, SETTINGS],
      useFactory: (dataset: Dataset, customer: Customer, { model }: RetailSettings) =>
        new Simulation(dataset, customer, model && new ChatModel(model)),
    },
  ],
  production: [
    {
      provide: Store,
      inject: [Dataset, SETTINGS],
      useFactory: async ({ tables }: Dataset, { databaseUrl }: RetailSettings) => {
        // Simulation need not load the SQL libraries.
        const { SqlStore } = await import('./sql-store.js');
        return blaming('RETAIL_DATABASE_URL', SqlStore.open(databaseUrl, tables));
      },
    },
  ],
};

export const providers = (mode: Mode): Provider[] => [...SHARED, ...BY_MODE[mode]];
