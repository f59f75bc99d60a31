/** What the model gateway tells the metrics, beside the engine's `Telemetry`. */
export interface ModelTelemetry {
  modelCall(dialect: string, outcome: 'ok' | 'failed' | 'cancelled', tokens: Record<string, number>): void;
}
