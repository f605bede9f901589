// All that the model is ever told.

/** The custom type of the messages that hold these. */
export const NOTICE_TYPE = "pi-turn-budget-notice";

export const toModel = (text: string) => `[Turn budget] ${text}`;

export const REFUSED_CALL = toModel("This call was not run: the request has reached its budget.");

export const NO_MORE_TOOLS = toModel(
  "This call was not run, and no other will be. Give your last answer now.",
);

export const timeIsShort = (left: string) =>
  toModel(
    `This request has ${left} left, and then it will be stopped. Start nothing new. Finish with what you have, and say what remains undone.`,
  );

export const LAST_CALL = toModel(
  "This request's budget has room for one last answer. Any command that was still running has been stopped, and no tool will run. " +
    "Say briefly what is done, what is not, and what should come next. Claim nothing that you have not verified.",
);

export const CONTINUE = toModel(
  "Continue the work that was stopped, from where it stopped. Check first what it left half done.",
);

/** `cause` and `during` are sentences. `streamed` is what the model had written of a reply that was cut. */
export function youWereStopped(cause: string, during: string | undefined, streamed: string): string {
  const facts = toModel(
    ["A budget stopped the previous request. The user did not.", cause, during].filter(Boolean).join(" "),
  );
  return streamed ? `${facts}\nYour reply was cut off after this text:\n\n${streamed}` : facts;
}

export const WITHHELD = toModel(
  "A message that was queued for the stopped request has been withdrawn. Ignore it.",
);
