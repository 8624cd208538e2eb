# The default build, which has no PKCS#11, must say so.
GOFLAGS= go test -run DefaultBuild ./internal/keys
