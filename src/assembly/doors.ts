/** What only a server needs. `AppModule` loads this late, so a worker thread or a command that imports the package doesn't. */
export { GatewayModule } from '../api/gateway/gateway.module.js';
export { HarnessModule } from '../api/harness/harness.module.js';
export { ImportedDoors } from '../api/http/imported-doors.js';
export { joinPaths } from '../api/http/nest-routes.js';
export { McpModule } from '../api/mcp/mcp.module.js';
export { ModelModule } from '../api/model/model.module.js';
export { OpsModule } from '../api/ops/ops.module.js';
export { SimulationModule } from '../api/simulation/simulation.module.js';
export { ConsoleModule } from '../console/console.module.js';
export { planMounts } from './plan-mounts.js';
