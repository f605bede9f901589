import * as v from "valibot";

/**
 * A schema that is built when it is first used. Most starts of Pi parse nothing, and would pay for them all.
 * @__NO_SIDE_EFFECTS__
 */
export function lazily<Schema extends v.GenericSchema>(build: () => Schema) {
  let schema: Schema | undefined;
  return v.lazy(() => {
    schema ??= build();
    return schema;
  });
}
