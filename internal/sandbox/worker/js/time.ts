// The clock and timers. Both follow the journal, so a replay sees the same times.
(run: Run) => {
  const Real = run.Date;

  function Date(...args: unknown[]): unknown {
    if (!new.target) return new Real(run.now).toString();
    return Reflect.construct(Real, args.length > 0 ? args : [run.now], new.target);
  }
  Object.assign(Date, { prototype: Real.prototype, now: (): number => run.now, parse: Real.parse, UTC: Real.UTC });
  Real.prototype.constructor = Date;
  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"] as const) {
    Real.prototype[name] = function (this: Date, ...args: unknown[]): string {
      return run.use("locale").formatDate(this, name, ...args);
    };
  }

  let lastId = 0;
  const schedule =
    (repeats: boolean) =>
    (callback: (...args: unknown[]) => void, delay?: number, ...args: unknown[]): number => {
      const id = ++lastId;
      const wait = Math.min(Math.max(Math.ceil(Number(delay)) || 0, repeats ? 1 : 0), 2 ** 31);
      const fire = (): void => {
        if (repeats) run.timers.set(id, { due: run.now + wait, fire });
        callback(...args);
      };
      run.timers.set(id, { due: run.now + wait, fire });
      return id;
    };
  const clear = (id: number): void => void run.timers.delete(id);
  const next = (): [number, Timer] => [...run.timers].reduce((first, other) => (other[1].due < first[1].due ? other : first));

  return {
    Date,
    performance: { now: (): number => run.now - run.started },
    setTimeout: schedule(false),
    setInterval: schedule(true),
    clearTimeout: clear,
    clearInterval: clear,
    queueMicrotask: (callback: () => void): void => void Promise.resolve().then(() => callback()),
    nextDue: (): number => next()[1].due,
    fireNext(): void {
      const [id, timer] = next();
      clear(id);
      timer.fire();
    },
  };
};
