// What a write returns while a script is planned. Its value is not known yet,
// so it can only be passed on. JavaScript lets no object see `if` or `===`, so
// the look that they take is caught by what it leaves: a field that was read
// and never passed on.
(run: Run) => {
  interface Fields {
    open: string;
    close: string;
    text: string[];
  }
  /** A use that needs the value. Its error is made early, while the stack shows the line. */
  const needed = new Map<object, Error>();

  const need = (fields: Fields, path: string): Error =>
    run.use("errors").fromGateway(new Error(), {
      code: "placeholder_needed",
      reason:
        `The script looks at result${path} of ${fields.open.slice(2)}, which is not known until the plan is applied. ` +
        "A write's result can only be passed on to a later write, logged or returned. Nothing was sent.",
    });

  const make = (fields: Fields, path: string): object => {
    const self = {};
    if (path) needed.set(self, need(fields, path));
    const pass = (): string => (needed.delete(self), fields.open + path + fields.close);
    const refuse = (): never => {
      const error = need(fields, path);
      needed.set(error, error); // so that catching it changes nothing
      throw error;
    };
    const convert = (hint: string): string => (hint === "string" || (hint === "default" && fields.text.includes(path)) ? pass() : refuse());
    return new Proxy(self, {
      get(_, name): unknown {
        if (name === "then") return undefined;
        if (name === "toJSON" || name === "toString") return pass;
        if (name === Symbol.toPrimitive) return convert;
        if (typeof name === "symbol") return refuse();
        needed.delete(self);
        return make(fields, `${path}.${encodeURIComponent(name).replaceAll(".", "%2E")}`);
      },
      has: refuse,
      ownKeys: refuse,
      set: refuse,
    });
  };

  return {
    make,
    /** The first use of a placeholder that needed its value, if there was one. */
    firstNeed: (): Error | undefined => needed.values().next().value,
  };
};
