const PATH = /^(?:[~.]*[/\\]|[a-z]:[/\\]|file:)|\\|\.(?:gguf|ggml|bin|safetensors|onnx|llamafile)$/i;

/** A local model's ID may be the path of its file or folder. */
export const withoutPath = (name: string) => (PATH.test(name) ? name.replace(/^.*[/\\](?=.)/s, "") : name);
