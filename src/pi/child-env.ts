import { processWide } from "../support/process-wide.ts";

type Variables = Record<string, string | undefined>;

const state = processWide("child-env", () => ({
  /** By request ID. */
  loans: new Map<string, Variables>(),
  /** What the variables now lent out held before. */
  originals: {} as Variables,
}));

/** The environment as this process inherited it, whatever a running request has lent out. */
export function inheritedEnv(name: string): string | undefined {
  const value = name in state.originals ? state.originals[name] : process.env[name];
  return value?.trim() || undefined;
}

/**
 * Gives `variables` to the processes that a request starts, until the returned function is called.
 * There is one `process.env`, so while requests overlap none of them lends anything.
 */
export function lendToChildren(requestId: string, variables: Variables): () => void {
  state.loans.set(requestId, variables);
  applyLoans();
  return () => {
    state.loans.delete(requestId);
    applyLoans();
  };
}

/** Adds to what a request lends, for as long as that lasts. */
export function addToLoan(requestId: string, variables: Variables): void {
  const loan = state.loans.get(requestId);
  if (loan) state.loans.set(requestId, { ...loan, ...variables });
  applyLoans();
}

function applyLoans(): void {
  assign(state.originals);
  const [lent = {}] = state.loans.size === 1 ? state.loans.values() : [];
  state.originals = Object.fromEntries(Object.keys(lent).map((name) => [name, process.env[name]]));
  assign(lent);
}

function assign(variables: Variables): void {
  for (const [name, value] of Object.entries(variables)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}
