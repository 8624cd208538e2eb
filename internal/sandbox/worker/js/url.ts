// URL and URLSearchParams. Go's net/url parses, so it is RFC 3986 that decides
// what is valid, which is stricter than a browser.
(run: Run) => {
  type Pair = [string, string];
  const encode = (text: string): string =>
    encodeURIComponent(text.toWellFormed())
      .replace(/[!'()~]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`)
      .replaceAll("%20", "+");
  const decode = (text: string): string => text.replaceAll("+", " ").replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent);
  const parsePair = (text: string): Pair => {
    const [name, ...value] = text.split("=");
    return [decode(name), decode(value.join("="))];
  };

  class URLSearchParams {
    #pairs: Pair[];
    constructor(init: string | Iterable<Pair> | Record<string, unknown> = "") {
      if (typeof init === "string") this.#pairs = init.replace(/^\?/, "").split("&").filter(Boolean).map(parsePair);
      else this.#pairs = (Symbol.iterator in init ? [...init] : Object.entries(init)).map(([k, v]) => [`${k}`, `${v}`]);
    }
    get size(): number {
      return this.#pairs.length;
    }
    append(name: string, value: unknown): void {
      this.#pairs.push([`${name}`, `${value}`]);
    }
    delete(name: string): void {
      this.#pairs = this.#pairs.filter(([key]) => key !== name);
    }
    getAll(name: string): string[] {
      return this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
    }
    get(name: string): string | null {
      return this.getAll(name)[0] ?? null;
    }
    has(name: string): boolean {
      return this.get(name) !== null;
    }
    set(name: string, value: unknown): void {
      const first = this.#pairs.findIndex(([key]) => key === name);
      this.delete(name);
      this.#pairs.splice(first < 0 ? this.size : first, 0, [`${name}`, `${value}`]);
    }
    sort(): void {
      this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
    }
    forEach(visit: (value: string, name: string) => void): void {
      for (const [name, value] of this) visit(value, name);
    }
    keys(): Iterable<string> {
      return this.#pairs.map(([name]) => name).values();
    }
    values(): Iterable<string> {
      return this.#pairs.map(([, value]) => value).values();
    }
    entries(): IterableIterator<Pair> {
      return this.#pairs.map((pair): Pair => [...pair]).values();
    }
    [Symbol.iterator](): IterableIterator<Pair> {
      return this.entries();
    }
    toString(): string {
      return this.#pairs.map((pair) => pair.map(encode).join("=")).join("&");
    }
  }

  class URL {
    protocol: string;
    username: string;
    password: string;
    hostname: string;
    port: string;
    pathname: string;
    hash: string;
    searchParams!: URLSearchParams;
    #written = ""; // the query as it was given, which stands until searchParams changes
    #parsed = "";

    constructor(url: unknown, base: unknown = "") {
      const parts = run.host("url", `${url}`, `${base}`);
      if (!parts) throw new TypeError(`Invalid URL: ${url}`);
      const [scheme, username, password, host, path, query, fragment]: string[] = JSON.parse(parts);
      [, this.hostname, this.port = ""] = /^(.*?)(?::(\d*))?$/.exec(host)!;
      [this.protocol, this.username, this.password] = [`${scheme}:`, username, password];
      [this.pathname, this.hash, this.search] = [path || (host && "/"), fragment && `#${fragment}`, query];
    }
    static canParse(url: unknown, base: unknown = ""): boolean {
      return run.host("url", `${url}`, `${base}`) !== "";
    }
    get search(): string {
      const query = `${this.searchParams}` === this.#parsed ? this.#written : `${this.searchParams}`;
      return query && `?${query}`;
    }
    set search(query: string) {
      this.searchParams = new URLSearchParams(`${query}`);
      [this.#written, this.#parsed] = [`${query}`.replace(/^\?/, "").replaceAll(" ", "%20"), `${this.searchParams}`];
    }
    get host(): string {
      return this.hostname + (this.port && `:${this.port}`);
    }
    get origin(): string {
      return this.host ? `${this.protocol}//${this.host}` : "null";
    }
    get href(): string {
      const user = this.username + (this.password && `:${this.password}`);
      const authority = this.host || this.protocol === "file:" ? `//${user && `${user}@`}${this.host}` : "";
      const path = this.host ? this.pathname.replace(/^\/?/, "/") : this.pathname;
      return this.protocol + authority + path + this.search + (this.hash && this.hash.replace(/^#?/, "#"));
    }
    toString(): string {
      return this.href;
    }
    toJSON(): string {
      return this.href;
    }
  }

  return { URL, URLSearchParams };
};
