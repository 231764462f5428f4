# Targets: lockerd, edge, and tools (padlock and lockermcp).
# deploy/build-images.sh runs the stages after the first on their own, so each
# of them is one paragraph that copies only from /out/<its name>/.
ARG GO_IMAGE=golang:1.26.8

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN sh deploy/stage.sh /out lockerd edge tools

FROM scratch AS lockerd
COPY --from=build /out/lockerd/root /
COPY --chown=65532:65532 --from=build /out/lockerd/data /data
ENV LOCKER_HOST=0.0.0.0 LOCKER_DB_PATH=/data/locker.db TMPDIR=/data
USER 65532:65532
HEALTHCHECK --interval=3s --timeout=5s --start-period=1m CMD ["lockerd", "health"]
ENTRYPOINT ["lockerd"]

FROM scratch AS edge
COPY --from=build /out/edge/root /
COPY --chown=65532:65532 --from=build /out/edge/data /data
ENV PADLOCK_BIND=0.0.0.0 PADLOCK_UPSTREAMS=lockerd:8000 PADLOCK_SITE_ROOT=/srv/site XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data
USER 65532:65532
HEALTHCHECK --interval=5s --timeout=5s --start-period=2m CMD ["padlock-edge", "health"]
ENTRYPOINT ["padlock-edge"]
CMD ["run", "--config", "/etc/padlock/Caddyfile"]

FROM scratch AS tools
COPY --from=build /out/tools/root /
COPY --chown=65532:65532 --from=build /out/tools/data /data
ENV HOME=/data
USER 65532:65532
ENTRYPOINT ["padlock"]
