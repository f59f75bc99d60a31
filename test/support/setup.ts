import { runCleanups } from './cleanup.js';

afterAll(runCleanups);
