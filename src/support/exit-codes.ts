/** As `timeout` exits. */
export const EXIT_STOPPED = 124;
export const EXIT_INVALID = 2;
