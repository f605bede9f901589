/** All that the core needs of the outside world. Tests pass their own. */
export interface Runtime {
  /** Milliseconds on a clock that never steps. */
  now(): number;
  /** Milliseconds since the Unix epoch. */
  wallNow(): number;
  /** Calls `action` once after `ms`, unless the returned function is called first. */
  after(ms: number, action: () => void): () => void;
  newId(): string;
  packageVersion: string;
}
