# The default build, which has no PKCS#11, must say so.
go test -race -tags= -run DefaultBuild ./internal/keys
