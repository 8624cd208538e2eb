# From the repository's root:
#   docker build -f deploy/Dockerfile -t proviso .
#   docker run -p 8700:8700 -v ./proviso.yaml:/var/lib/proviso/proviso.yaml:ro -v proviso-data:/var/lib/proviso/data proviso
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/proviso ./cmd/proviso && mkdir -m 0700 /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/proviso /proviso
COPY --from=build --chown=65532:65532 --chmod=0700 /out/data /var/lib/proviso/data
USER 65532:65532
WORKDIR /var/lib/proviso
# Read by the `listen` line that `proviso init` writes.
ENV PROVISO_LISTEN=0.0.0.0:8700
EXPOSE 8700
ENTRYPOINT ["/proviso"]
CMD ["serve"]
