package worker

// ReplaceURLParser gives a test's own Go code a way into a real worker, as a
// script that broke the engine would have.
func ReplaceURLParser(f func(url, base string) string) {
	natives["url"] = func(_ *run, args [4]string) string { return f(args[0], args[1]) }
}
