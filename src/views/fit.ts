// Pi's TUI ends the process over a line that is too wide, so no width here is ever too low.

/** The alphabets below the first wide script, and the signs that the views draw. */
const NARROW = /[\0-\u10ff█←✓✗…≥]/;

const columnsOf = (char: string) => (NARROW.test(char) ? 1 : 2);

export const widthOf = (text: string) => [...text].reduce((sum, char) => sum + columnsOf(char), 0);

/** `text`, with its end replaced by an ellipsis if it may not fit. */
export function fit(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let kept = "";
  let room = width - 1;
  for (const char of text) {
    room -= columnsOf(char);
    if (room < 0) break;
    kept += char;
  }
  return width > 0 ? `${kept}…` : "";
}
