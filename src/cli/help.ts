export const HELP = `One allowance and one result for all the agent requests of a job.

Usage:
  pi-turn-budget run [options] -- <command> [arguments]
  pi-turn-budget report [period] [--json] [--all]
  pi-turn-budget last [--json]
  pi-turn-budget export test | flush | resend
  pi-turn-budget --help | --version

run puts every Pi and every withBudget below the command under shared limits.
  --budget <time>       The deadline, such as 20m. It ends all the processes
  --usd <amount>        Dollars, such as 5 or 0.50
  --tokens <count>      Input, output and cache tokens, such as 500k
  --tool-calls <count>  Tool calls
  --model-calls <count> Model calls
  --wrap-up <share>     When to tell the model to finish, such as 80%
  --grace <time>        From the first signal to SIGKILL. By default 3s
  --result <file>       Writes the outcome, the spend and each request as JSON
  --summary <file>      Appends the same as Markdown

  It exits 124 if a budget stopped or refused anything, 2 for bad usage, 126 or
  127 if the command cannot be run or found, and otherwise as the command did.

report sums up this project's requests, over a period such as 7d. With --all, it
takes every project. last shows the receipt of the last request in this folder.

export works on the collector that the OTEL_* variables name.
  test                  Sends a probe, and exits 1 unless it is accepted
  flush                 Sends the outbox, and exits 1 if anything is left
  resend                Also sends what was stored for another URL or key`;
