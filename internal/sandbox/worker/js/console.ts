// console: each call adds one line to the run's logs.
(run: Run) => {
  const show = (value: unknown): string => {
    if (typeof value !== "object" || value === null || value instanceof Error || value instanceof RegExp) return String(value);
    try {
      return JSON.stringify(value, (_, part: unknown) =>
        part instanceof Map || part instanceof Set || part instanceof Error || part instanceof Promise ? run.use("errors").plain(part) : part,
      );
    } catch {
      return "[an object that is not JSON]";
    }
  };

  const format = (args: unknown[]): string => {
    if (typeof args[0] !== "string" || args.length === 1) return args.map(show).join(" ");
    let next = 1;
    const first = args[0].replace(/%[sdifoOj]/g, (mark) => (next < args.length ? show(args[next++]) : mark));
    return [first, ...args.slice(next).map(show)].join(" ");
  };

  const print =
    (prefix: string) =>
    (...args: unknown[]): void =>
      void run.host("log", prefix + format(args));
  const log = print("");
  const ignore = (): void => {};

  return {
    show,
    console: {
      log,
      info: log,
      debug: log,
      dir: log,
      table: log,
      trace: log,
      group: log,
      groupEnd: ignore,
      time: ignore,
      timeEnd: ignore,
      warn: print("warn: "),
      error: print("error: "),
      assert: (holds: unknown, ...args: unknown[]): void => (holds ? undefined : print("assertion failed: ")(...args)),
    },
  };
};
