# A stand-in for a host: systemd, with Firsthand in /opt/firsthand and its user.
ARG BASE
FROM ${BASE}
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends systemd
