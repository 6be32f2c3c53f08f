# LocalStack in place of MiniStack. This has not been run; see CONTRIBUTING.md.
services:
  localstack:
    image: localstack/localstack-pro:2026.10.0
    ports:
      - "127.0.0.1:4566:4566"
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?Set it to a token whose licence includes Glue}
      # The handlers are plain JavaScript, so they need not be emulated on arm64.
      LAMBDA_IGNORE_ARCHITECTURE: "1"
      DISABLE_EVENTS: "1"
    volumes:
      # LocalStack runs each Lambda in a container of its own.
      - /var/run/docker.sock:/var/run/docker.sock
