// What a write returns while a script is planned. Its value is not known yet,
// so it can only be passed on. A look at it is caught in one of three ways: the
// placeholder is asked for its value; it reaches $look, which script/looks.go
// puts around all that the script tests; or a field was read and never passed on.
(run: Run) => {
  interface Fields {
    open: string;
    close: string;
    text: string[];
  }
  /** A use that needs the value. Its error is made early, while the stack shows the line. */
  const needed = new Map<object, Error>();
  const written = new WeakMap<object, string>();
  /** Finds a placeholder in text, once there is one. */
  let pattern: RegExp | undefined;

  const need = (text: string): Error => {
    const [, step, path] = pattern!.exec(text)!;
    return run.use("errors").fromGateway(new Error(), {
      code: "placeholder_needed",
      reason:
        `The script looks at result${path} of ${step}, which is not known until the plan is applied. ` +
        "A write's result can only be passed on to a later write, logged or returned. Nothing was sent.",
    });
  };

  const refuse = (text: string): never => {
    const error = need(text);
    needed.set(error, error); // so that catching it changes nothing
    throw error;
  };

  const $look = (value: any): unknown => {
    const text = typeof value === "object" ? written.get(value) : value;
    return typeof text === "string" && pattern?.exec(text) ? refuse(text) : value;
  };

  type Method = (this: any, ...args: any[]) => unknown;
  const replace = (owner: any, names: string, wrap: (original: Method) => Method): void => {
    for (const name of names.split(" ")) owner[name] = wrap(owner[name]);
  };

  /** Watches the built-ins that test a value without asking it anything, or only for its text. */
  const watchBuiltIns = (): void => {
    const testing = (original: Method): Method =>
      new Proxy(original, {
        apply: (_, self: unknown, args: unknown[]) => ([self, args].flat().forEach($look), original.apply(self, args)),
      });
    replace(globalThis, "Boolean parseInt parseFloat", testing);
    replace(Object, "is", testing);
    replace(Array, "isArray", testing);
    replace(Number, "isFinite isInteger isNaN isSafeInteger parseInt parseFloat", testing);
    replace(Array.prototype, "includes indexOf lastIndexOf", testing);
    replace(String.prototype, "includes indexOf lastIndexOf startsWith endsWith match matchAll search", testing);
    replace(RegExp.prototype, "test", testing);
    replace(Set.prototype, "has", testing);
    replace(Map.prototype, "has get", testing);
    replace(Array.prototype, "filter find findIndex findLast findLastIndex some every", (original) =>
      function (test: Method, self: unknown) {
        return original.call(this, (...args: unknown[]) => $look(test.apply(self, args)));
      });
  };

  const make = (fields: Fields, path: string): object => {
    if (!pattern) watchBuiltIns();
    pattern ??= new RegExp(`{{(step \\d+)(\\S*)${fields.close}`);
    const self = {};
    const text = fields.open + path + fields.close;
    if (path) needed.set(self, need(text));
    const pass = (): string => (needed.delete(self), text);
    const trap = (): never => refuse(text);
    const convert = (hint: string): string => (hint === "string" || (hint === "default" && fields.text.includes(path)) ? pass() : trap());
    const placeholder = new Proxy(self, {
      get(_, name): unknown {
        if (name === "then") return undefined;
        if (name === "toJSON" || name === "toString") return pass;
        if (name === Symbol.toPrimitive) return convert;
        if (typeof name === "symbol") return trap();
        needed.delete(self);
        return make(fields, `${path}.${encodeURIComponent(name).replaceAll(".", "%2E")}`);
      },
      has: trap,
      ownKeys: trap,
      getOwnPropertyDescriptor: trap,
      set: trap,
    });
    written.set(placeholder, text);
    return placeholder;
  };

  return {
    make,
    $look,
    /** The first use of a placeholder that needed its value, if there was one. */
    firstNeed: (): Error | undefined => needed.values().next().value,
  };
};
