export { FLUSH_MS } from "../../exporters/otel/flush.ts";
