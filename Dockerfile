# The lamina command and nothing else. docs/serving.md shows how to run it.
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go generate ./cmd/internal/studio/site
ARG TARGETOS TARGETARCH VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags embedwasm -o /image/lamina \
      -ldflags "-s -w -X github.com/lamina/lamina/cmd/internal/cli.version=$VERSION" ./cmd/lamina \
 && mkdir -m 1777 /image/tmp

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/lamina"]
# This address is not loopback, so the container refuses to start without LAMINA_TOKEN.
CMD ["serve", "/models/model.lamina", "--addr", ":8080"]
