# From the repository's root: docker build -f docker/Dockerfile -t firsthand .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends cmake g++ make
WORKDIR /source
COPY README.md constraints.txt pyproject.toml ./
COPY native native
COPY src src
# src/firsthand has symbolic links to these two.
COPY activities activities
COPY workflows workflows
RUN python -m venv /opt/firsthand \
    && /opt/firsthand/bin/pip install --no-cache-dir --constraint constraints.txt '.[all]'
# If the compiler fails, the install falls back to the pure-Python engine and still succeeds.
RUN /opt/firsthand/bin/python -I -c "import firsthand.engine._native"
# The embedded Temporal server, so that a container downloads nothing. It lands in the venv's bin.
RUN XDG_CACHE_HOME=/opt /opt/firsthand/bin/python -I -c \
    "import asyncio, firsthand.temporal.embedded.binary as server; asyncio.run(server.ensure())"

FROM ${BASE}
# ssh reaches the fleet; the rest are the collectors' second sources.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends iproute2 openssh-client procps sysstat \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/firsthand firsthand \
    && install -d -o firsthand -g firsthand -m 700 /var/lib/firsthand
COPY --from=build /opt/firsthand /opt/firsthand
ENV PATH=/opt/firsthand/bin:$PATH FIRSTHAND_HOME=/var/lib/firsthand
# Commands find a firsthand.toml that is mounted here.
WORKDIR /etc/firsthand
USER 10001:10001
ENTRYPOINT ["firsthand"]
CMD ["--help"]
