/** State that must outlive `/new` and reload, and be one for all copies of the package. */
export function processWide<State>(name: string, create: () => State): State {
  const globals = globalThis as Record<symbol, State | undefined>;
  const key = Symbol.for(`pi-turn-budget.${name}`);
  globals[key] ??= create();
  return globals[key];
}
