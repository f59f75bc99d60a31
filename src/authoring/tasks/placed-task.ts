/** A task, and where it stands, for messages. */
export interface PlacedTask {
  task: unknown;
  place: string;
}
